"""Shows how queued sessions are getting on, on one line of the terminal, while a verb waits for them."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ..domain.errors import Refusal
from ..domain.text import one_line
from ..protocol.rows import RowJson
from ..protocol.transport.blocking_client import Client
from ..protocol.transport.routes import LocalRoute
from ..protocol.watching import Show, Watch
from .connection import address
from .progress_line import draw_progress

# A landing that is over sooner than this is not worth a second connection.
_DELAY_SECONDS = 0.3


@contextmanager
def showing_progress(sessions: Sequence[str]) -> Iterator[None]:
    """Does nothing unless standard error is a terminal. The line is gone again when the block ends."""
    if not (sessions and sys.stderr.isatty()):
        yield
        return
    drawing, is_over = threading.Lock(), threading.Event()

    def draw(text: str) -> None:
        with drawing:
            if not is_over.is_set():
                draw_progress(text)

    def follow() -> None:
        if not is_over.wait(_DELAY_SECONDS):
            # The verb itself will say what is wrong.
            with suppress(Refusal, OSError):
                for rows in _rows_as_they_change(sessions):
                    draw(progress_line(rows))

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield
    finally:
        with drawing:
            is_over.set()
            draw_progress("")


def progress_line(rows: Sequence[RowJson]) -> str:
    """Returns how many of the rows are through, and what the foremost of the others is at."""
    queued = [(row, landing) for row in rows if (landing := row["landing"]) and landing["position"]]
    if not queued:
        return "Tidying up…"
    row, landing = min(queued, key=lambda pair: pair[1]["position"] or 0)
    parts = [landing["reason"] or ""]
    if len(rows) > 1:
        parts.insert(0, f"{len(rows) - len(queued)}/{len(rows)}")
    if landing["status"] == "checking" and row["check"]:
        parts += row["check"]["output"].strip().splitlines()[-1:]
    return one_line(" · ".join(parts), 500)


def _rows_as_they_change(sessions: Sequence[str]) -> Iterator[list[RowJson]]:
    connection, rows = Client(LocalRoute(address())), {}
    for session in sessions:
        with suppress(Refusal):
            row = connection.ask(Show(session), reconnecting=True)
            rows[row["id"]] = row
    if rows:
        for frame in connection.watch(Watch(tuple(rows))):
            rows.update((row["id"], row) for row in frame["rows"])
            yield list(rows.values())
