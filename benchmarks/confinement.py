"""Measures what confinement adds to a start.

Confined and unconfined starts are taken in turn, so that the machine's noise falls on both alike. Pi's own
start is most of that noise, so the time until its process begins is given too.
"""

import shlex
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from instruments import repository, until_request
from support.rig import Rig, rigged

ROUNDS = 20
# Seconds until Pi's process begins, and until the model has its request.
Start = tuple[float, float]


def confinement() -> None:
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
