"""What the measures share: a bare Pi, a terminal with a stopwatch, and a full store."""

import json
import os
import select
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil
from agent_board.domain.session.parts.conversation import Conversation
from agent_board.domain.session.parts.work import Work
from agent_board.domain.session.record import Session
from agent_board.domain.session.state import State
from agent_board.persistence.store import Store
from support.rig import COMMAND, Rig

now = time.monotonic


def typical(measure: Callable[[int], float], times: int = 9) -> float:
    """The median, after one round to warm the caches."""
    return median([measure(round_) for round_ in range(times + 1)][1:])


def until_request(rig: Rig, action: Callable[[], object]) -> float:
    """Seconds from an action to the model's next request."""
    seen, began = len(rig.model.requests), now()
    action()
    while len(rig.model.requests) == seen:
        assert now() < began + 60
        time.sleep(0.005)
    return float(rig.model.requests[seen].received - began)


@contextmanager
def bare_pi(rig: Rig, prompt: str) -> Iterator[tuple[float, int]]:
    """Runs a prompt to its end. Yields the time to its first request, and the pid."""
    seen, began = len(rig.model.requests), now()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([rig.pi, "--mode", "rpc"], env=rig.env, cwd=rig.project, **pipes) as pi:
        pi.stdin.write(json.dumps({"type": "prompt", "message": prompt}).encode() + b"\n")
        pi.stdin.flush()
        next(line for line in pi.stdout if b'"agent_settled"' in line)
        yield rig.model.requests[seen].received - began, pi.pid


def repository(rig: Rig, files: int = 1) -> None:
    rig.git("init", "-b", "main")
    # So that the packing which a large commit sets off is over before anything is timed.
    rig.git("config", "gc.autoDetach", "false")
    rig.commit({f"d{n % 50}/f{n}.txt": f"file {n}\n" * 200 for n in range(files)}, message="Add files")


def fill(
    rig: Rig,
    count: int,
    answer: Callable[[int], str] = lambda _: "It is done.\n" + "detail " * 145,
    store: Path | None = None,
    first: int = 0,
) -> None:
    """Finished rows, each with the answer for its number: by default, 1 KB of prose."""
    sessions = {}
    for number in range(first, first + count):
        key, cwd = f"{number:08x}", f"/projects/p{number % 20}"
        sessions[key] = Session(
            key, f"stored task {number}", number, number, Conversation(f"/none/{key}.jsonl"), Work(cwd, cwd)
        )
        sessions[key].state, sessions[key].conversation.last_text = (
            State.COMPLETED,
            answer(number),
        )
    (store := store or rig.store).mkdir(exist_ok=True)
    with closing(Store.open(store)) as opened:
        opened.write(sessions, {})


def cpu_seconds(*pids: int) -> float:
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)


def megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 1e6


class Screen:
    """A program on a 200x50 pseudo-terminal. Times are to the bytes that it writes."""

    def __init__(self, rig: Rig, *command: object) -> None:
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (50, 200))
        self.began = now()
        self.process = subprocess.Popen(
            list(map(str, command)),
            env=rig.env | {"TERM": "xterm-256color"},
            cwd=rig.project,
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        )
        os.close(theirs)

    def _read(self, timeout: float) -> bytes:
        output = (
            os.read(self._ours, 1 << 16) if select.select([self._ours], [], [], max(timeout, 0))[0] else b""
        )
        # As a terminal would: programs wait for this answer.
        if b"\x1b[c" in output:
            self.type("\x1b[?62;22c")
        return output

    def type(self, keys: str) -> None:
        os.write(self._ours, keys.encode())

    def rest(self, seconds: float) -> int:
        """Returns how many bytes it drew meanwhile."""
        end, drawn = now() + seconds, 0
        while now() < end:
            drawn += len(self._read(end - now()))
        return drawn

    def shows(self, text: str) -> float:
        output, end = b"", now() + 60
        while text.encode() not in output:
            assert now() < end, (text, output[-3000:])
            output = output[-4000:] + self._read(1)
        return now()

    def answers(self, keys: str, text: str, after: float = 0) -> float:
        self.rest(after)
        began = now()
        self.type(keys)
        return self.shows(text) - began

    def close(self) -> None:
        self.process.terminate()
        with suppress(OSError):
            while self.process.poll() is None:
                self._read(0.05)
        self.process.wait()
        os.close(self._ours)


def report(what: str, seconds: float, spawn: float | None = None) -> None:
    print(
        f"{what}: {seconds * 1000:.1f} ms" + (f", {seconds / spawn:.2f} spawn" if spawn else ""), flush=True
    )


def spawn_time(rig: Rig) -> float:
    def once(_: int) -> float:
        with bare_pi(rig, "hello") as (seconds, _pid):
            return seconds

    report("Spawn: bare Pi, start to model request", spawn := typical(once, 7))
    return spawn


def open_board(rig: Rig) -> Screen:
    board = Screen(rig, COMMAND)
    board.shows("scripted/large")
    board.rest(2)
    return board
