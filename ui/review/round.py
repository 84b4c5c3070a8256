"""Takes the user through the sessions that are ready for review, one after another."""

from collections.abc import Callable

from ...domain.rows.badges import is_queued
from ...domain.rows.groups import is_ready
from ...domain.rows.row import Row
from ..context.session_list import SessionList
from .work import Subject


class ReviewRound:
    """It goes through the rows that the list's filter lets through, in the list's order."""

    def __init__(self, sessions: SessionList, open_review: Callable[[Subject, "ReviewRound"], None]) -> None:
        self._sessions = sessions
        self._open_review = open_review
        # A row that has been shown comes round again only if it has been at work since.
        self._shown_as_of: dict[str, str] = {}

    def waiting(self, current: str | None = None) -> list[Row]:
        """Returns the rows that are still to be reviewed, apart from the one that is on the screen."""
        if not self._sessions.ready:
            return []
        return [
            row
            for row in self._sessions.visible()
            if is_ready(row)
            and not is_queued(row)
            and row.id != current
            and self._shown_as_of.get(row.id) != row.updated_at
        ]

    def begin(self) -> bool:
        """Starts with the selected row if that is ready, or else the first. False if there is none."""
        waiting, selected = self.waiting(), self._sessions.selected
        if waiting:
            self._show(selected if selected and selected in waiting else waiting[0])
        return bool(waiting)

    def go_on_from(self, row: Row) -> bool:
        """Opens the next review. Returns False if none is left."""
        self._shown_as_of[row.id] = row.updated_at
        waiting = self.waiting(row.id)
        if waiting:
            self._show(waiting[0])
        return bool(waiting)

    def _show(self, row: Row) -> None:
        self._sessions.select(row.id)
        self._open_review(Subject(row), self)
