"""Turns each change to a session into a row for clients, a notification and a line in the log."""

import logging
from collections.abc import Iterable

from ..domain.rows.groups import NewLimitDetector, is_news
from ..domain.rows.overlaps import OverlapIndex
from ..domain.rows.projection import row_of
from ..domain.rows.row import Row
from ..domain.session.record import Session
from ..domain.session.state import State
from .hub import Hub
from .notifier import Notifier
from .repository.queue_progress import QueueProgress
from .repository.watching.forecasts import Forecasts

log = logging.getLogger(__name__)


class RowPublisher:
    """Keeps the feed's rows up to date. It must observe the directory, the queues and the forecasts."""

    def __init__(self, hub: Hub, queues: QueueProgress, forecasts: Forecasts, notifier: Notifier) -> None:
        self._hub = hub
        self._sessions = hub.directory.sessions
        self._queues = queues
        self._forecasts = forecasts
        self._notifier = notifier
        self._overlaps = OverlapIndex()
        self._logged_states = {session.id: session.state for session in self._sessions.values()}
        for session in self._sessions.values():
            self._overlaps.update(session.id, session)
        self._publish(self._sessions)
        self._limit_news = NewLimitDetector()
        for row in hub.feed.rows.values():
            self._limit_news.is_news(row.id, row)

    def on_change(self, session_id: str, session: Session | None) -> None:
        """Publishes a session's row and the rows that it overlaps with. None means that it was purged."""
        overlapping = self._overlaps.update(session_id, session)
        if session is None:
            del self._logged_states[session_id]
            self._limit_news.is_news(session_id, None)
            self._hub.feed.remove(session_id)
            self._publish(overlapping)
            return
        before = self._hub.feed.rows.get(session_id)
        self._publish([session_id, *overlapping])
        self._hub.feed.stream_changed(session_id)
        after = self._hub.feed.rows[session_id]
        self._notify_if_news(before, after)
        self._log_if_state_changed(session, after)

    def publish_today(self) -> None:
        cost, until = self._hub.ledger.today()
        self._hub.feed.publish_today({"cost": cost, "until": until})

    def on_queue_change(self, session_ids: Iterable[str]) -> None:
        self._publish(each for each in session_ids if each in self._sessions)

    def _publish(self, session_ids: Iterable[str]) -> None:
        for session_id in session_ids:
            session = self._sessions[session_id]
            place = self._queues.place_of(session.work.project, session_id)
            forecast = self._forecasts.of(session_id)
            self._hub.feed.publish(row_of(session, self._overlaps.overlap_of(session), place, forecast))

    def _notify_if_news(self, before: Row | None, after: Row) -> None:
        command = self._hub.settings.current.notify
        is_new_limit = self._limit_news.is_news(after.id, after)
        if command and (is_new_limit or is_news(before, after)):
            self._notifier.notify(command, after, self._hub.environments.of(after.id))

    def _log_if_state_changed(self, session: Session, row: Row) -> None:
        if self._logged_states.get(session.id) is session.state:
            return
        self._logged_states[session.id] = session.state
        detail = f": {row.summary}" if session.state in (State.FAILED, State.QUEUED) else ""
        log.info("%s %s (%s)%s", session.id, session.state, session.name, detail)
