"""Finds and ends the processes that a session has started.

Each inherits the session's mark in its environment and, on Linux, a tag that is made from the mark. Where
there are no tags, noted_processes.py stands in for them. No process is found by a stored pid alone, and
psutil checks that a pid still names the same process before it signals it.
"""

import hashlib
import os
import resource
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil
import trio

from ...domain.environment import MARK
from ...workspace.confinement.bubblewrap import children_of
from ...workspace.process_faults import UNREADABLE
from . import noted_processes

# Seconds between SIGTERM and SIGKILL.
_GRACE = 0.4
# Seconds after which a sweep leaves the processes that are still there.
_GIVE_UP = 2.0

# RLIMIT_LOCKS, which Linux has not enforced since 2.4. Children inherit it even if they clear their
# environment or, like nginx and Redis, write their title over it. So it carries the tag.
_TAG_LIMIT = 10
# Every tag is above this, which as a limit is as good as none.
_TAG_FLOOR = 1 << 62
# With this score, a process is killed before any that has the usual one, however large that is.
_FIRST_TO_GO = "1000\n"
CAN_TAG = hasattr(resource, "prlimit")


def _tag_of(mark: str) -> int:
    return _TAG_FLOOR + int.from_bytes(hashlib.sha256(mark.encode()).digest()[:7])


def set_tag(pid: int, mark: str | None) -> None:
    """Tags a process and its children, and puts them first in line for the kernel's out-of-memory killer.

    None undoes both for a supervisor that was started in a session.
    """
    if mark and not CAN_TAG:
        noted_processes.note_start(mark, pid)
    if sys.platform == "linux" and CAN_TAG:
        with suppress(OSError, ValueError):
            _, hard = resource.prlimit(pid, _TAG_LIMIT)
            resource.prlimit(pid, _TAG_LIMIT, (_tag_of(mark) if mark else hard, hard))
        with suppress(OSError):
            score = Path(f"/proc/{pid}/oom_score_adj")
            if mark or score.read_text() == _FIRST_TO_GO:
                score.write_text(_FIRST_TO_GO if mark else "0")
        # It may have started some already.
        for child in children_of(pid) if mark else ():
            set_tag(child, mark)


def _has_tag(pid: int, tags: set[int]) -> bool:
    # This is refused for a setgid program, for one.
    with suppress(OSError):
        return sys.platform == "linux" and CAN_TAG and resource.prlimit(pid, _TAG_LIMIT)[0] in tags
    return False


def check_mark(mark: str) -> str:
    """Returns the mark of a session's check, by which that can be ended alone. `mark` still covers it."""
    return f"{mark}/check"


def marked(mark: str) -> set[psutil.Process]:
    """Returns the living processes that have the mark or its tag.

    Their descendants and the other members of their Unix sessions count too, which covers those that have
    cleared their environment.
    """
    found: set[psutil.Process] = set()
    marks = {mark, check_mark(mark)}
    tags = set(map(_tag_of, marks))
    noted = noted_processes.spans_of(marks)
    session_of = {}
    for pid in psutil.pids():
        with suppress(*UNREADABLE):
            leader = os.getsid(pid)
            # The kernel's own threads, of which there may be hundreds, are in no Unix session.
            if leader == 0 and CAN_TAG and not _has_tag(pid, tags):
                continue
            process = psutil.Process(pid)
            session_of[process] = leader
            is_noted = noted_processes.is_among(noted, process, session_of[process])
            if is_noted or _has_tag(pid, tags) or process.environ().get(MARK) in marks:
                found.add(process)
    # Most scans find nothing, and so are spared reading every process's parent.
    if found:
        found = _with_kin(found, session_of)
    return {process for process in _living(found) if process.pid != os.getpid()}


def _with_kin(found: set[psutil.Process], session_of: Mapping[psutil.Process, int]) -> set[psutil.Process]:
    """Adds their descendants and the members of their Unix sessions. `session_of` has every process."""
    children, peers = defaultdict(list), defaultdict(list)
    for process, leader in session_of.items():
        peers[leader].append(process)
        with suppress(*UNREADABLE):
            children[process.ppid()].append(process)
    # The supervisor's own Unix session is never taken for a session's.
    peers.pop(os.getsid(0), None)
    unvisited = list(found)
    while unvisited:
        process = unvisited.pop()
        leader = session_of[process]
        # A Unix session that someone else leads, such as the user's shell, is not the session's own.
        own = leader == process.pid or not psutil.pid_exists(leader)
        kin = {*children[process.pid], *(peers.pop(leader, ()) if own else ())} - found
        found = found | kin
        unvisited += kin
    return found


def _living(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    living = set()
    for process in processes:
        with suppress(*UNREADABLE):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.add(process)
    return living


async def find(mark: str) -> set[psutil.Process]:
    """Returns the marked processes. It reads every process on the machine, so it runs in a thread."""
    return await trio.to_thread.run_sync(marked, mark)


async def descendants(pid: int | None) -> list[psutil.Process]:
    with suppress(*UNREADABLE):
        return await trio.to_thread.run_sync(psutil.Process(pid).children, True) if pid else []
    return []


async def end(processes: Iterable[psutil.Process]) -> None:
    """Ends just these processes, whatever else has their mark."""
    if left := await _signal_and_wait(_living(processes), politely=True):
        await _signal_and_wait(left, politely=False)


async def sweep(mark: str, known: Iterable[psutil.Process] = ()) -> list[int]:
    """Ends the marked processes and the `known` ones. Returns the pids of any that would not end."""
    began = trio.current_time()
    left = _living(known)
    # Scan again after each round: a process can fork while it is being ended.
    while True:
        left |= await find(mark)
        if not left:
            noted_processes.forget((mark, check_mark(mark)))
        if not left or trio.current_time() >= began + _GIVE_UP:
            return sorted(process.pid for process in left)
        left = await _signal_and_wait(left, politely=trio.current_time() < began + _GRACE)


async def _signal_and_wait(left: set[psutil.Process], *, politely: bool) -> set[psutil.Process]:
    """Returns those that are still there after the grace."""
    for process in left:
        with suppress(*UNREADABLE):
            process.terminate() if politely else process.kill()
    with trio.move_on_after(_GRACE):
        while left := _living(left):  # noqa: ASYNC110  (they are not our children to wait for)
            await trio.sleep(0.01)
    return left
