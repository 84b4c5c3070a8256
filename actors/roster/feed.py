"""Carries rows, cards and live output to the clients that watch them.

Nothing is queued for a client. Its subscription only notes what has changed, and a frame is made from
the latest values when the client is ready for one. So the supervisor never waits for a slow client.
"""

import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from ...domain.errors import Code, Refusal
from ...domain.rows.groups import is_ready
from ...domain.rows.row import Row
from ...domain.rows.stream import LiveOutput
from ...domain.session.state import State
from ...protocol.request import Json
from ...protocol.rows import RowJson
from ...protocol.wire import row_json, to_json

# The first frame is small, so that it fills a screen quickly. Later ones are larger.
_FIRST_PAGE_ROWS = 80
_PAGE_ROWS = 1000
_PAGE_BYTES = 400_000

# A session's id, and a function that reads its live output.
Followed = tuple[str, Callable[[], LiveOutput]]


class Subscription:
    """What one client wants from the feed, and which of that it has yet to be sent."""

    def __init__(self, feed: "Feed") -> None:
        self._feed = feed
        self._watching = False
        # The ids that it watches, or None for all.
        self._only: set[str] | None = None
        # The ids of the rows to send, in order.
        self._stale_rows: dict[str, None] = {}
        # The first page is sent even if it is empty, as it tells the client that there are no rows.
        self._owes_first_page = False
        # This counts down as rows are sent. At zero or below, the client has had all the initial ones.
        self._initial_rows_left = 0
        self._followed: Followed | None = None
        self._stream_is_stale = False
        # The cards that it was last sent, or None if it wants none.
        self.cards: list[Json] | None = None
        # Likewise for what has been spent today.
        self.today: Json | None = None
        # Set when there may be a frame to send. Whoever waits for it replaces it.
        self.wake = trio.Event()

    def watch(self, initial: list[str], *, only: bool) -> None:
        """Sends the `initial` rows in order, and then every row that changes, or `only` those."""
        self._watching = True
        self._only = set(initial) if only else None
        self._stale_rows = dict.fromkeys(initial)
        self._owes_first_page = True
        self._initial_rows_left = len(initial)
        self.wake.set()

    def follow(self, followed: Followed | None) -> None:
        """Sends one session's live output from now on, or with None, nobody's."""
        self._followed = followed
        if followed:
            session_id, _ = followed
            self.stream_changed(session_id)

    def stream_changed(self, session_id: str) -> None:
        if self._followed and self._followed[0] == session_id:
            self._stream_is_stale = True
            self.wake.set()

    def row_changed(self, session_id: str) -> None:
        if self._watching and (self._only is None or session_id in self._only):
            self._stale_rows[session_id] = None
            self.wake.set()

    def next_frame(self) -> str | None:
        """Returns the JSON to send next and counts it as sent, or None if the client is up to date."""
        if self.cards is not None and self.cards is not self._feed.cards:
            self.cards = self._feed.cards
            return json.dumps({"cards": self.cards})
        if self.today is not None and self.today is not self._feed.today:
            self.today = self._feed.today
            return json.dumps({"today": self.today})
        if self._stream_is_stale and self._followed:
            self._stream_is_stale = False
            session_id, read_output = self._followed
            return json.dumps({"session": session_id, "live": to_json(read_output())})
        if self._stale_rows or self._owes_first_page:
            return self._next_page()
        return None

    def _next_page(self) -> str:
        most_rows = _FIRST_PAGE_ROWS if self._owes_first_page else _PAGE_ROWS
        rows, removed, size = [], [], 0
        for session_id in list(itertools.islice(self._stale_rows, most_rows)):
            del self._stale_rows[session_id]
            self._initial_rows_left -= 1
            row = self._feed.encoded(session_id)
            if row is None:
                removed.append(session_id)
                continue
            rows.append(row)
            size += len(row)
            if size > _PAGE_BYTES:
                break
        self._owes_first_page = False
        # The rows are JSON already, so the frame is put together as text.
        other_fields = json.dumps({"removed": removed, "complete": self._initial_rows_left <= 0})
        return f'{{"rows": [{", ".join(rows)}], {other_fields.removeprefix("{")}'


class Feed:
    """Holds the latest rows and cards, and tells every subscription when one changes."""

    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        # How many rows are in each state, without the deleted ones.
        self.counts: Counter[State] = Counter()
        # How many of those are ready for review.
        self.ready = 0
        self.cards: list[Json] = []
        self.today: Json = {}
        self._encoded: dict[str, str] = {}
        self._subscriptions: set[Subscription] = set()

    def json_of(self, session_id: str) -> RowJson:
        if session_id not in self.rows:
            raise Refusal(f"{session_id} has been purged.", Code.NOT_FOUND)
        return row_json(self.rows[session_id])

    def encoded(self, session_id: str) -> str | None:
        """Returns a row as JSON text, which is made once for all clients, or None if it was purged."""
        if session_id not in self._encoded and session_id in self.rows:
            self._encoded[session_id] = json.dumps(self.json_of(session_id))
        return self._encoded.get(session_id)

    def publish(self, row: Row) -> None:
        before = self.rows.get(row.id)
        if before != row:
            self._count(before, -1)
            self._count(row, 1)
            self.rows[row.id] = row
            self._row_changed(row.id)

    def publish_cards(self, cards: list[Json]) -> None:
        if cards != self.cards:
            self.cards = cards
            for subscription in self._subscriptions:
                subscription.wake.set()

    def publish_today(self, today: Json) -> None:
        self.today = today
        for subscription in self._subscriptions:
            if subscription.today is not None:
                subscription.wake.set()

    def remove(self, session_id: str) -> None:
        self._count(self.rows.pop(session_id), -1)
        self._row_changed(session_id)

    def stream_changed(self, session_id: str) -> None:
        """Tells a session's followers that something happened in it, even if its row looks the same."""
        for subscription in self._subscriptions:
            subscription.stream_changed(session_id)

    def _count(self, row: Row | None, change: int) -> None:
        if row and not row.archived:
            self.counts[row.state] += change
            self.ready += change * is_ready(row)

    def _row_changed(self, session_id: str) -> None:
        self._encoded.pop(session_id, None)
        for subscription in self._subscriptions:
            subscription.row_changed(session_id)

    @contextmanager
    def subscription(self) -> Iterator[Subscription]:
        subscription = Subscription(self)
        self._subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)
