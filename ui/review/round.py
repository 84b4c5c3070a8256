"""Takes the user through the sessions that are ready for review, one after another."""

from collections.abc import Callable

from ...domain.rows.badges import is_queued
from ...domain.rows.groups import is_ready
from ...domain.rows.row import Row
from ..context.session_list import SessionList
from .work import Subject


class ReviewRound:
    """It goes through the rows that the list's filter lets through, in the list's order.

    Rows that share a worktree have the same work, and are one stop.
    """

    def __init__(self, sessions: SessionList, open_review: Callable[[Subject, "ReviewRound"], None]) -> None:
        self._sessions = sessions
        self._open_review = open_review
        # A row that has been shown comes round again only if it has been at work since.
        self._shown_as_of: dict[str, str] = {}

    def waiting(self, current: Row | None = None) -> list[Row]:
        """Returns a row for each stop that is still to be reviewed, apart from the one on the screen."""
        if not self._sessions.ready:
            return []
        passed_over = {_stop_of(row) for row in self._sessions.rows.values() if _is_busy(row)}
        passed_over |= {_stop_of(current)} if current else set()
        stops: dict[str, Row] = {}
        for row in self._sessions.visible():
            stop = _stop_of(row)
            is_due = (
                is_ready(row) and stop not in passed_over and self._shown_as_of.get(row.id) != row.updated_at
            )
            # A shell job takes no comments.
            if is_due and (stop not in stops or (stops[stop].command and not row.command)):
                stops[stop] = row
        return list(stops.values())

    def begin(self) -> bool:
        """Starts with the selected row if that is ready, or else the first. False if there is none."""
        waiting, selected = self.waiting(), self._sessions.selected
        if selected and is_ready(selected) and _stop_of(selected) in map(_stop_of, waiting):
            self._show(selected)
        elif waiting:
            self._show(waiting[0])
        return bool(waiting)

    def go_on_from(self, row: Row) -> bool:
        """Opens the next review. Returns False if none is left."""
        sharers = (each for each in self._sessions.rows.values() if _stop_of(each) == _stop_of(row))
        self._shown_as_of |= {each.id: each.updated_at for each in (*sharers, row)}
        waiting = self.waiting(row)
        if waiting:
            self._show(waiting[0])
        return bool(waiting)

    def _show(self, row: Row) -> None:
        self._sessions.select(row.id)
        self._open_review(Subject(row), self)


def _stop_of(row: Row) -> str:
    return row.worktree.path if row.worktree else row.id


def _is_busy(row: Row) -> bool:
    """True while the row is landing the work in its worktree, or may be changing it."""
    return is_queued(row) or (row.mid_run and not row.only_reads)
