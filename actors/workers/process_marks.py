"""Finding and ending what a session started.

Processes are found by a mark in their environment, never by a stored pid, and psutil checks
that a pid still names the same process before it signals it.
"""

import hashlib
import os
import resource
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import psutil
import trio

from ...domain.environment import MARK

# Between SIGTERM and SIGKILL, and the longest that the whole sweep goes on.
_GRACE = 0.4
_GIVE_UP = 2.0


# RLIMIT_LOCKS, which Linux has not enforced since 2.4. Children inherit it even if they clear their
# environment or, like nginx and Redis, write their title over it. So it can carry a second mark.
_TAG_LIMIT = 10
_TAG_FLOOR = 1 << 62


def _tag_of(mark: str) -> int:
    return _TAG_FLOOR + int.from_bytes(hashlib.sha256(mark.encode()).digest()[:7])


def set_tag(pid: int, mark: str | None) -> None:
    """None takes a tag off, for a supervisor that was started inside a session."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError):
            _, hard = resource.prlimit(pid, _TAG_LIMIT)
            resource.prlimit(pid, _TAG_LIMIT, (_tag_of(mark) if mark else hard, hard))


def _has_tag(pid: int, tag: int) -> bool:
    return sys.platform == "linux" and resource.prlimit(pid, _TAG_LIMIT)[0] == tag


def marked(mark: str) -> set[psutil.Process]:
    """With their descendants and Unix sessions, which covers those that cleared their environment."""
    found: set[psutil.Process] = set()
    tag = _tag_of(mark)
    children, peers, session_of = defaultdict(list), defaultdict(list), {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            session_of[process] = os.getsid(pid)
            children[process.ppid()].append(process)
            peers[session_of[process]].append(process)
            if _has_tag(pid, tag) or process.environ().get(MARK) == mark:
                found.add(process)
    peers.pop(os.getsid(0), None)
    unvisited = list(found)
    while unvisited:
        process = unvisited.pop()
        leader = session_of[process]
        # A Unix session that someone else leads, such as the user's shell, is not the session's own.
        own = leader == process.pid or not psutil.pid_exists(leader)
        kin = {*children[process.pid], *(peers.pop(leader, ()) if own else ())} - found
        found |= kin
        unvisited += kin
    return {process for process in _living(found) if process.pid != os.getpid()}


def _living(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    living = set()
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.add(process)
    return living


async def find(mark: str) -> set[psutil.Process]:
    return await trio.to_thread.run_sync(marked, mark)


async def sweep(mark: str, known: Iterable[psutil.Process] = ()) -> list[int]:
    """Returns the pids that would not end, such as another user's."""
    began = trio.current_time()
    left = _living(known)
    # Scan again after each round: a process can fork while it is being ended.
    while (left := left | await find(mark)) and trio.current_time() < began + _GIVE_UP:
        polite = trio.current_time() < began + _GRACE
        for process in left:
            with suppress(psutil.Error):
                process.terminate() if polite else process.kill()
        with trio.move_on_after(_GRACE):
            while left := _living(left):  # noqa: ASYNC110  (they are not our children to wait for)
                await trio.sleep(0.01)
    return sorted(process.pid for process in left)
