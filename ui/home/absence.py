"""Notices that the user has been away, with the board open or closed, and finds out what they missed."""

import time
from contextlib import suppress

from ...domain.errors import Refusal
from ...domain.text import dollars
from ...protocol.reports import Recap, RecapJson
from ..context.board import Board
from ..kit.lines import Line, indented, joined, wrap
from ..kit.theme import READY_STYLE

# After this many seconds without a key, the user counts as away.
_AWAY_AFTER = 15 * 60
# What they missed stays for this many seconds after their return, as the first key may only wake the screen.
_SHOWN_FOR = 60
# The time of the latest key is stored no more often than this.
_STORE_EVERY = 60
_KEY = "last seen"


class Absence:
    def __init__(self, board: Board) -> None:
        self._board = board
        # None until it is known when an earlier board was last used.
        self._last_seen: float | None = None
        self._returned_at: float | None = None
        self._missed: tuple[float, RecapJson] | None = None

    @property
    def missed(self) -> tuple[float, RecapJson] | None:
        """For how many seconds the user was away and what happened, for as long as that is to be shown."""
        is_old = self._returned_at is not None and time.time() > self._returned_at + _SHOWN_FOR
        return None if is_old else self._missed

    async def recall(self) -> None:
        """Looks back to when a board was last used. The memory must have been loaded."""
        stored = self._board.memory.get(_KEY)
        self._last_seen = stored if isinstance(stored, int | float) else time.time()
        await self.look()
        self._store(time.time())

    def note_presence(self) -> None:
        if self._last_seen is None:
            return
        now = time.time()
        self._returned_at = self._returned_at or now
        if now - self._last_seen > _STORE_EVERY:
            self._store(now)

    def _store(self, now: float) -> None:
        self._last_seen = now
        self._board.memory.remember(_KEY, now)

    async def look(self) -> None:
        """Brings what was missed up to date, if the user is away."""
        since, now = self._last_seen, time.time()
        if since is None or now - since < _AWAY_AFTER:
            return
        with suppress(Refusal):
            recap = await self._board.requests.ask(Recap(since))
            has_news = any(recap["sessions"].values()) or recap["seconds_limited"] or recap["cost"]
            self._missed = (now - since, recap) if has_news else None
            self._returned_at = None if self._last_seen == since else time.time()


# The style and the words for each outcome.
_OUTCOMES = {
    "ready": (READY_STYLE, "ready for review"),
    "asking": ("ask", "asking"),
    "failed": ("bad", "failed"),
    "turned_back": ("warn", "turned back"),
    "landed": ("good", "landed"),
    "finished": ("", "finished"),
}


def recap_lines(seconds_away: float, recap: RecapJson, width: int) -> list[Line]:
    counts, limited = recap["sessions"], recap["seconds_limited"]
    outcomes = joined(
        (style, f"{counts[key]} {words}") for key, (style, words) in _OUTCOMES.items() if counts[key]
    )
    heading = joined(
        [
            ("bold", f"While you were away, for {_duration(seconds_away)}"),
            ("warn", f"{_duration(limited)} lost to limits") if limited >= 60 else None,
            ("", f"{dollars(recap['cost'])} spent"),
        ]
    )
    lines = [*wrap(heading, width - 4), *(wrap(outcomes, width - 4) if outcomes else [])]
    return [[], *indented(lines, ("accent", " ▎ "))]


def _duration(seconds: float) -> str:
    hours, minutes = divmod(int(seconds // 60), 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
