"""Measures what confinement adds to a start.

Confined and unconfined starts are taken in turn, so that the machine's noise falls on both alike. Pi's own
start is most of that noise, so the time until its process begins is given too.
"""

import shlex
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from statistics import median

from instruments import Screen, repository, until_request
from support.rig import COMMAND, Rig, rigged

ROUNDS = 20
# Seconds until Pi's process begins, and until the model has its request.
Start = tuple[float, float]


def confinement() -> None:
    _from_verbs()
    _from_the_board()


def _from_the_board() -> None:
    with rigged() as rig:
        repository(rig, 100)
        with closing(Screen(rig, COMMAND)) as screen:
            screen.shows("scripted/large")

            def start(*, confined: bool) -> float:
                rig.git("config", "agent-board.sandbox", str(confined))
                screen.type(name := f"task {len(rig.model.requests)}.")
                screen.rest(3)
                screen.type("\r")
                screen.rest(0.1)
                seconds = until_request(rig, lambda: screen.type("\r"))
                screen.rest(0.3)
                row = rig.settled(name)
                assert row["sandbox"] == confined
                rig.cli("done", row["id"])
                return seconds

            added = [start(confined=True) - start(confined=False) for _ in range(ROUNDS // 2 + 1)]
    milliseconds = 1000 * median(added[1:])
    print(f"Confinement adds to a start from the board, after 3 s of typing: {milliseconds:.0f} ms")


def _from_verbs() -> None:
    with rigged() as rig:
        repository(rig, 100)
        # A confined Pi may write to this folder too.
        began = rig.home / ".cache/began"
        began.parent.mkdir(exist_ok=True)
        launcher = f'date +%s.%N > {began}; exec {shlex.quote(str(rig.pi))} "$@"'
        rig.env["AGENT_BOARD_PI"] = rig.script("timed-pi", launcher)

        def timed(action: Callable[[], object]) -> Start:
            asked = time.time()
            seconds = until_request(rig, action)
            return float(began.read_text()) - asked, seconds

        for what, flag in (("a reader", "--read-only"), ("a writer with its worktree", "--worktree")):
            pairs = [
                (_two_starts(rig, timed, flag), _two_starts(rig, timed, flag, "--sandbox"))
                for _ in range(ROUNDS + 1)
            ]
            for number, which in enumerate(("first", "later")):
                # The first round warms the caches.
                starts = [(plain[number], confined[number]) for plain, confined in pairs[1:]]
                process, request = (
                    1000 * median(confined[part] - plain[part] for plain, confined in starts)
                    for part in (0, 1)
                )
                print(
                    f"Confinement adds to a {which} start of {what}: "
                    f"{request:.0f} ms to the model request, {process:.0f} ms to Pi's process",
                    flush=True,
                )


def _two_starts(rig: Rig, timed: Callable[[Callable[[], object]], Start], *flags: str) -> tuple[Start, Start]:
    """Times a new session's start, and its start again after a stop."""
    first = timed(partial(rig.run, "task", *flags))
    session = rig.settled("task")["id"]
    rig.cli("stop", session)
    later = timed(partial(rig.cli, "reply", session, "again"))
    rig.cli("rm", "--purge", rig.settled(session)["id"])
    return first, later
