"""The `wait` verb, which `run --wait` shares."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

import click

from ..domain.errors import Code, Refusal
from ..domain.text import dollars, one_line
from ..protocol.watching import Watch
from .arguments import sessions_argument
from .connection import client, shown
from .printing import say
from .progress_line import draw_progress

if TYPE_CHECKING:
    from ..protocol.rows import RowJson

_UNSETTLED = ("queued", "working")
_WENT_WRONG = {"failed", "stopped"}
_PROGRESS_WORDS = {"working": "running", "queued": "queued", "needs_input": "asking", "failed": "failed"}
# Exit statuses. The second is what timeout(1) gives.
_NEEDS_INPUT = 3
_TIME_IS_UP = 124


@click.command()
@sessions_argument
@click.option("--timeout", type=click.FloatRange(0, 1e9), metavar="SECONDS", help="Give up after this long.")
def wait(sessions: tuple[str, ...], timeout: float | None) -> None:
    """Wait until sessions settle.

    Exits 0 if all are idle or done, 1 if one failed or was stopped, 3 if one needs input, 124 on timeout.
    """
    sys.exit(wait_for(sessions, timeout))


def wait_for(sessions: tuple[str, ...], timeout: float | None = None, *, quiet: bool = False) -> int:
    """Waits until the sessions have settled, prints how, and returns the exit status.

    If `quiet`, it prints only those that need attention, and on stderr.
    """
    # By id from here on: a name can change while we wait.
    ids = tuple(dict.fromkeys(shown(session)["id"] for session in sessions))
    # Even with no time at all, look once.
    deadline = None if timeout is None else time.monotonic() + max(timeout, 0.2)
    rows: dict[str, RowJson] = {}
    explained: set[object] = set()
    try:
        for frame in client().watch(Watch(ids), deadline):
            if frame["removed"]:
                raise Refusal(f"{frame['removed'][0]} was purged while it was waited for.", Code.NOT_FOUND)
            rows.update((row["id"], row) for row in frame["rows"])
            _explain_waits(frame["rows"], explained)
            if frame["complete"] and not any(row["state"] in _UNSETTLED for row in rows.values()):
                break
            draw_progress(_progress(rows.values()))
    except TimeoutError:
        draw_progress("")
        late = [each for each in ids if each not in rows or rows[each]["state"] in _UNSETTLED]
        say(f"agent-board: time is up, and {', '.join(late)} has not settled. It carries on.", err=True)
        return _TIME_IS_UP
    finally:
        draw_progress("")
    for row in rows.values():
        went_wrong = row["state"] in _WENT_WRONG
        if went_wrong or row["state"] == "needs_input" or not quiet:
            say(
                f"{row['id']} {row['state']}: {one_line(row['error'] or row['summary'], 1000)}",
                err=went_wrong or quiet,
            )
    states = {row["state"] for row in rows.values()}
    if states & _WENT_WRONG:
        return 1
    return _NEEDS_INPUT if "needs_input" in states else 0


def _progress(rows: Collection[RowJson]) -> str:
    """Returns what one session is doing, or for several how many are in each state."""
    if len(rows) == 1:
        (row,) = rows
        return one_line(f"{row['name']}: {row['summary']}", 500)
    counts: Counter[str] = Counter(row["state"] for row in rows)
    settled = len(rows) - sum(counts[state] for state in _UNSETTLED)
    parts = [f"{counts[state]} {words}" for state, words in _PROGRESS_WORDS.items() if counts[state]]
    cost = dollars(sum(row["usage"]["cost"] for row in rows))
    return " · ".join((f"{settled}/{len(rows)} settled", *parts, cost))


def _explain_waits(rows: list[RowJson], explained: set[object]) -> None:
    """Says on stderr what holds sessions up until a set time, maybe for hours, once for each cause."""
    for row in rows:
        waiting = row["waiting"]
        if waiting and waiting["until"] and (cause := tuple(waiting.values())) not in explained:
            explained.add(cause)
            draw_progress("")
            say(f"agent-board: {row['id']}: {row['summary']}", err=True)
