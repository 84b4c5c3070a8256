"""Rows on their way to clients. Each client has a latest-value slot per row, so none is waited for."""

import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from ...domain.errors import Code, Refusal
from ...domain.rows.row import Row
from ...domain.rows.stream import Live
from ...domain.session.state import State
from ...protocol.messages import Json
from ...protocol.results import RowJson
from ...protocol.wire import row_json, to_json

# The first frame fills a screen quickly; later ones are larger.
_FIRST_PAGE = 80
_PAGE_BYTES = 400_000


class Subscription:
    def __init__(self, feed: "Feed") -> None:
        self._feed = feed
        self._watching = False
        self._only: set[str] | None = None
        self._stale: dict[str, None] = {}
        self._limit: int | None = None
        self._unannounced = 0
        # The session whose stream this client follows, and how to read it.
        self._followed: tuple[str, Callable[[], Live]] | None = None
        self._stream_is_stale = False
        # The cards that it was last sent, if it wants them.
        self.cards: list[Json] | None = None
        self.wake = trio.Event()

    def watch(self, initial: list[str], *, only: bool) -> None:
        self._watching, self._only = True, set(initial) if only else None
        self._stale, self._limit, self._unannounced = dict.fromkeys(initial), _FIRST_PAGE, len(initial)
        self.wake.set()

    def follow(self, followed: tuple[str, Callable[[], Live]] | None) -> None:
        self._followed = followed
        if followed:
            self.stream_changed(followed[0])

    def stream_changed(self, session_id: str) -> None:
        if self._followed and self._followed[0] == session_id:
            self._stream_is_stale = True
            self.wake.set()

    def notice(self, session_id: str) -> None:
        if self._watching and (self._only is None or session_id in self._only):
            self._stale[session_id] = None
            self.wake.set()

    def next_frame(self) -> str | None:
        if self.cards is not None and self.cards is not self._feed.cards:
            self.cards = self._feed.cards
            return json.dumps({"cards": self.cards})
        if self._stream_is_stale and self._followed:
            self._stream_is_stale = False
            return json.dumps({"session": self._followed[0], "live": to_json(self._followed[1]())})
        if not self._stale and self._limit is None:
            return None
        rows, removed, size = [], [], 0
        for session_id in list(itertools.islice(self._stale, self._limit or 1000)):
            del self._stale[session_id]
            self._unannounced -= 1
            if row := self._feed.encoded(session_id):
                rows.append(row)
                if (size := size + len(row)) > _PAGE_BYTES:
                    break
            else:
                removed.append(session_id)
        self._limit = None
        rest = json.dumps({"removed": removed, "complete": self._unannounced <= 0})
        return f'{{"rows": [{", ".join(rows)}], {rest[1:]}'


class Feed:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        # Of the rows that are not deleted.
        self.counts: Counter[State] = Counter()
        self.cards: list[Json] = []
        self._encoded: dict[str, str] = {}
        self._subscriptions: set[Subscription] = set()

    def json_of(self, session_id: str) -> RowJson:
        if session_id not in self.rows:
            raise Refusal(f"{session_id} has been purged.", Code.NOT_FOUND)
        return row_json(self.rows[session_id])

    def encoded(self, session_id: str) -> str | None:
        if session_id not in self._encoded and session_id in self.rows:
            self._encoded[session_id] = json.dumps(to_json(self.rows[session_id]))
        return self._encoded.get(session_id)

    def publish(self, row: Row) -> None:
        if self.rows.get(row.id) != row:
            self._count(self.rows.get(row.id), -1)
            self._count(row, 1)
            self.rows[row.id] = row
            self._changed(row.id)

    def publish_cards(self, cards: list[Json]) -> None:
        if cards != self.cards:
            self.cards = cards
            for subscription in self._subscriptions:
                subscription.wake.set()

    def remove(self, session_id: str) -> None:
        self._count(self.rows.pop(session_id), -1)
        self._changed(session_id)

    def stream_changed(self, session_id: str) -> None:
        """Something happened in a session, even if its row looks the same."""
        for subscription in self._subscriptions:
            subscription.stream_changed(session_id)

    def _count(self, row: Row | None, change: int) -> None:
        if row and not row.archived:
            self.counts[row.state] += change

    def _changed(self, session_id: str) -> None:
        self._encoded.pop(session_id, None)
        for subscription in self._subscriptions:
            subscription.notice(session_id)

    @contextmanager
    def subscription(self) -> Iterator[Subscription]:
        subscription = Subscription(self)
        self._subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)
