"""Opens the views in which work is read: a review, a session's runs, and its rivals."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from ...domain.rows.groups import is_ready
from ...domain.rows.row import Row
from ..context.commands import SessionCommands
from ..context.requests import Requests
from ..context.session_list import SessionList
from ..context.undo import UndoHistory
from ..keys import Keymap
from ..kit.editor import Editor
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine

if TYPE_CHECKING:
    from ..review.round import ReviewRound
    from ..review.work import Subject


class Reviewing:
    def __init__(
        self,
        navigator: Navigator,
        status: StatusLine,
        requests: Requests,
        sessions: SessionList,
        keymap: Keymap,
        commands: SessionCommands,
        undo_history: UndoHistory,
        *,
        is_at_list: Callable[[], bool],
        act_in_list: Callable[[Row, str], bool],
        mark_read: Callable[[Row], None],
        open_merge_dialog: Callable[[Sequence[Row], Callable[[], None]], None],
        edit_outside: Callable[[Editor], None],
        open_file: Callable[[str, str, int], Awaitable[None]],
    ) -> None:
        self._navigator = navigator
        self._status = status
        self._requests = requests
        self._sessions = sessions
        self._keymap = keymap
        self._commands = commands
        self._undo_history = undo_history
        self._is_at_list = is_at_list
        self._act_in_list = act_in_list
        self._mark_read = mark_read
        self._open_merge_dialog = open_merge_dialog
        self._edit_outside = edit_outside
        self._open_file = open_file

    def open_diff(self, row: Row) -> None:
        """Opens a review. From the list, one of a session that is ready goes on to the others that are."""
        from ..review.round import ReviewRound
        from ..review.work import Subject

        is_round = self._is_at_list() and is_ready(row)
        self._open_review(Subject(row), ReviewRound(self._sessions, self._open_review) if is_round else None)

    def begin_round(self) -> None:
        from ..review.round import ReviewRound

        if not ReviewRound(self._sessions, self._open_review).begin():
            self._status.say("Nothing is ready for review.")

    def _open_review(self, subject: "Subject", review_round: "ReviewRound | None" = None) -> None:
        from ..review.view import ReviewExits, ReviewView

        exits = ReviewExits(
            reply=lambda row: self._act_in_list(row, "reply"),
            mark_read=self._mark_read,
            offer_merge=lambda row, then: self._open_merge_dialog([row], then),
            edit_outside=self._edit_outside,
            open_file=self._open_file,
            undo_history=self._undo_history,
        )
        rows, requests = self._sessions.rows, self._requests
        view = ReviewView(
            self._navigator, subject, rows, requests, self._status, self._keymap, exits, review_round
        )
        self._navigator.open(view)

    def open_history(self, row: Row) -> None:
        from ..history.runs import HistoryView

        shared = self._navigator, row, self._sessions.rows, self._requests
        self._navigator.open(HistoryView(*shared, open_review=self._open_review, fork=self._commands.fork))

    def open_attempts(self, row: Row) -> None:
        from ..history.attempts import AttemptsView

        if row.attempt is None:
            self._status.say("It has no rivals. Choose several models in the Start dialog to get some.")
            return
        shared = self._navigator, row, self._sessions.rows, self._requests
        review, pick, act = self._open_review, self._commands.pick, self._act_in_list
        self._navigator.open(AttemptsView(*shared, open_review=review, pick=pick, act_in_list=act))
