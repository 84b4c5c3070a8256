"""The review view: a session's work line by line, to comment on, discard from, send back or land."""

import re
from collections.abc import Callable
from functools import partial

import trio
import urwid

from ...domain.errors import Refusal
from ...domain.text import plural
from ...protocol.request import new_id
from ...protocol.review import SendComments
from ...protocol.transport.async_client import Update
from ..context.board import Board
from ..context.commands import named
from ..context.outside_editor import open_file
from ..kit.dialogs import confirm
from ..kit.highlighting import lexer_for_file
from ..kit.lines import Line, LinesWidget
from ..kit.navigation import View
from ..landing.merging import Merger
from ..landing.proposal import why_not_mergeable
from ..machines import programs as there
from .changes import Commenter, Discarder
from .cursor import Cursor, Position
from .heading import heading
from .inputs import AccountView, ReviewInput
from .more_context import show_more_context
from .pane import DiffPane
from .round import ReviewRound
from .rows import Remark, Title
from .work import ReviewedWork, Subject

# These work while there is no diff on the screen, as before git has answered.
_WITHOUT_FILES = (
    "back",
    "interrupt",
    "help",
    "reply",
    "merge",
    "skip",
    "undo",
    "send_comments",
    "next_task",
    "previous_task",
)
# Long enough for the request to be on its way before this process is busy with something else.
_HEAD_START_SECONDS = 0.003
# The next page is coloured this long after a key, by when that key has been painted.
_IDLE_SECONDS = 0.015


class ReviewView(View):
    """It opens before git has answered, or keys meant for it would be taken for the list's commands."""

    context = "diff"

    def __init__(self, board: Board, subject: Subject, review_round: ReviewRound | None = None) -> None:
        """With a round, it goes on to the next session once this one is dealt with."""
        self._board = board
        super().__init__(board.navigator)
        self._round = review_round
        self._row = subject.row
        self._cursor = Cursor()
        self._pane = DiffPane(self._cursor)
        self._work = ReviewedWork(
            subject, board.requests, report=board.status.error, on_files=self._pane.show
        )
        self._commenter = Commenter(board, self._work, self._cursor, self._ask_for_comment)
        self._discarder = Discarder(board, self._work, self._cursor)
        self._position = self._count_waiting()
        self._drawing_ahead = trio.CancelScope()
        self.widget = urwid.Frame(self._pane, header=LinesWidget(self._heading))
        self._work.in_turn(self._load_first)
        board.requests.spawn(self._load_lexer)

    @property
    def has_unsent_comments(self) -> bool:
        return self._work.unsent > 0

    def _key(self, action: str) -> str:
        return self._board.keymap.first_label(self.context, action)

    def _heading(self, width: int) -> list[Line]:
        size = width, self.navigator.height
        return heading(self._row, self._work, size, position=self._position, key_of=self._key)

    def _count_waiting(self) -> str:
        if self._round is None:
            return ""
        waiting = len(self._round.waiting(self._row))
        return f"{waiting} more to review" if waiting else "the last to review"

    # Loading

    async def _load_first(self) -> None:
        try:
            await self._work.load(unseen=None)
        finally:
            # The reason for a refusal takes the place of this message.
            if not self._work.files:
                self._go_on(
                    "That run changed nothing." if self._work.subject.run else "It has changed nothing."
                )
        self._pane.placeholder = f"No changes are left. {self._key('undo')} brings back what was discarded."

    async def _load_lexer(self) -> None:
        """Loads what colours the first file, which is slow, while git is at work."""
        await trio.sleep(_HEAD_START_SECONDS)
        if self._row.changes and self._row.changes.paths:
            lexer_for_file(self._row.changes.paths[0].path)

    def _reload(self, *, unseen: bool | None) -> None:
        self._work.in_turn(partial(self._work.load, unseen=unseen))

    @property
    def _shows_unseen(self) -> bool:
        return self._work.review is not None and self._work.review["unseen"]

    def after_update(self, update: Update) -> None:
        before, row = self._row, self._board.sessions.rows.get(self._row.id, self._row)
        self._row, self._position = row, self._count_waiting()
        if self._work.subject.is_part or (row.worktree and row.worktree.status != "ready"):
            return
        if before.mid_run and not row.mid_run:
            self._reload(unseen=None)
        elif before.changes != row.changes:
            self._reload(unseen=self._shows_unseen)

    def after_close(self) -> None:
        self._work.stop()

    # Moving about

    def act(self, action: str) -> bool:
        # Not as it opens, since the letter that opened it may turn out to begin a word.
        self._board.mark_read(self._row)
        if not self._cursor.files:
            return action in _WITHOUT_FILES and super().act(action)
        return self._pane.move(action) or super().act(action)

    def after_input(self) -> None:
        self._drawing_ahead.cancel()
        self._drawing_ahead = trio.CancelScope()
        self._board.requests.spawn(partial(self._draw_ahead, self._drawing_ahead))

    async def _draw_ahead(self, scope: trio.CancelScope) -> None:
        with scope:
            await trio.sleep(_IDLE_SECONDS)
            self._pane.draw_next_page()

    def _jump(self, position: Position | None, otherwise: str) -> None:
        if position is None:
            self._board.status.say(otherwise)
        else:
            self._pane.jump_to(position)

    def do_next(self) -> None:
        self._step(1)

    def do_previous(self) -> None:
        self._step(-1)

    def _step(self, direction: int) -> None:
        """Goes to the next match of a search, or without one to the next file."""
        cursor = self._cursor
        if sought := self._pane.painter.sought:
            self._jump(
                cursor.next_match(sought, direction), f"Nothing matches. {self._key('back')} ends the search."
            )
            return
        index = cursor.at.file + (direction if direction > 0 or not cursor.at.row else 0)
        exists = 0 <= index < len(cursor.files)
        self._jump(Position(index, 0) if exists else None, "There are no more files.")

    def do_next_hunk(self) -> None:
        self._jump(self._cursor.next_hunk(1), "There are no more hunks.")

    def do_previous_hunk(self) -> None:
        self._jump(self._cursor.next_hunk(-1), "There are no earlier hunks.")

    def do_find(self) -> None:
        box = ReviewInput(self, "find", "Find", "", submit=self._find, edit_outside=self._board.edit_outside)
        self.navigator.open(box)

    def _find(self, text: str) -> None:
        sought = re.compile(re.escape(text), re.I if text.islower() else 0) if text else None
        self._pane.painter.seek(sought)
        if sought and self._cursor.files:
            keys = self._key("next"), self._key("previous"), self._key("back")
            self._board.status.say(
                "{} and {} go to the next and the previous match. {} ends the search.".format(*keys)
            )
            self._step(1)

    def do_back(self) -> None:
        if self._cursor.anchor:
            self._cursor.anchor = None
        elif self._pane.painter.sought:
            self._pane.painter.seek(None)
        else:
            self.close()

    # What is shown

    def do_expand(self) -> None:
        if isinstance(self._cursor.row, Title):
            self.do_fold()
        else:
            self._board.requests.spawn(partial(show_more_context, self._work, self._cursor, self._pane))

    def do_fold(self) -> None:
        file = self._cursor.file
        file.is_folded = not file.is_folded
        file.rebuild()
        self._cursor.anchor = None
        self._cursor.go_to(Position(self._cursor.at.file, 0))

    def do_side_by_side(self) -> None:
        self._pane.wants_split = not self._pane.is_split

    def do_file_list(self) -> None:
        self._pane.wants_list = not self._pane.list_width

    def do_unseen(self) -> None:
        self._work.in_turn(self._toggle_unseen)

    async def _toggle_unseen(self) -> None:
        if self._work.subject.is_part:
            what = "run" if self._work.subject.run else "task"
            raise Refusal(f"This is the diff of one {what}. What is new is in the session's own diff.")
        wanted = not self._shows_unseen
        await self._work.load(unseen=wanted)
        if wanted != self._shows_unseen:
            self._board.status.say("Nothing is new since you last looked.")

    def do_next_task(self) -> None:
        self._step_through_landings(1)

    def do_previous_task(self) -> None:
        self._step_through_landings(-1)

    def _step_through_landings(self, direction: int) -> None:
        """Goes round from a plan's whole change through what each of its tasks landed."""
        if self._row.plan is None:
            self._board.status.say("It is no plan, so it has no tasks.")
        elif report := self._work.report:
            number = ((self._work.subject.landing or 0) + direction) % (len(report["landings"]) + 1)
            self.close()
            self.navigator.open(
                ReviewView(self._board, Subject(self._row, landing=number or None), self._round)
            )

    def do_account(self) -> None:
        task = self._work.review["task"] if self._work.review else ""
        self.navigator.open(
            AccountView(self.navigator, self._row, task, self._key("merge"), self._work.report)
        )

    # Acting on lines and files

    def do_mark_read(self) -> None:
        cursor, file = self._cursor, self._cursor.file
        cursor.anchor = None
        cursor.go_to(Position(cursor.at.file, 0))
        if file.is_changed:
            self._work.mark(file, is_read=not file.is_read)
        if file.is_read or not file.is_changed:
            keys = self._key("merge"), self._key("send_comments")
            advice = f"{keys[1]} sends your comments" if self._work.unsent else f"{keys[0]} lands the work"
            self._jump(cursor.next_unread(), f"Every file is read. {advice}.")

    def do_range(self) -> None:
        self._cursor.anchor = None if self._cursor.anchor else self._cursor.at

    def do_comment(self) -> None:
        self._commenter.comment()

    def _ask_for_comment(
        self, title: str, text: str, submit: Callable[[str], None], leave: Callable[[str], None]
    ) -> None:
        outside = self._board.edit_outside
        self.navigator.open(
            ReviewInput(self, "comment", title, text, submit=submit, leave=leave, edit_outside=outside)
        )

    def do_discard(self) -> None:
        row = self._cursor.row
        if isinstance(row, Remark):
            self._commenter.remove(row.comment)
        else:
            self._discarder.discard_at_cursor()

    def do_discard_file(self) -> None:
        self._discarder.discard_file()

    def do_undo(self) -> None:
        self._discarder.undo()

    def do_editor(self) -> None:
        file = self._cursor.file
        self._board.requests.spawn(
            partial(self._edit_file, file.path, file.line_near(self._cursor.at.row) or 1)
        )

    async def _edit_file(self, path: str, line: int) -> None:
        assert self._work.review
        board, checkout = self._board, self._work.review["checkout"]
        row = board.sessions.rows.get(self._work.session, self._work.subject.row)
        if row.machine:
            await there.run_script(board, row, there.editor_at(checkout, path, line))
        else:
            await open_file(board.terminal, board.environment.variables, checkout, path, line)
        self._reload(unseen=self._shows_unseen)

    # Ending the review

    def do_send_comments(self) -> None:
        self._work.in_turn(self._send_comments)

    async def _send_comments(self) -> None:
        work = self._work
        if self not in self.navigator.views and not work.unsent:
            return  # The key was pressed twice.
        if not (work.review and work.unsent):
            raise Refusal(f"There are no comments to send. {self._key('comment')} comments on a line.")
        shown = None if work.subject.is_part else work.review["after"]
        count = await self._board.requests.ask(SendComments(work.session, new_id(), shown))
        work.comments = []
        self._go_on(f"Sent {plural(count, 'comment')} to {named([self._row])}.")

    def do_merge(self) -> None:
        row, unsent = self._row, self._work.unsent
        offer = partial(
            self._board.part(Merger).open_dialog,
            [row],
            partial(self._go_on, f"Queueing {named([row])} to land."),
        )
        if obstacle := why_not_mergeable(row):
            self._board.status.warn(obstacle)
        elif unsent:
            text = f"It has {plural(unsent, 'unsent comment')}, which the session has not seen."
            confirm(self.navigator, "Land it as it is?", text, "Go on to the merge", offer)
        else:
            offer()

    def do_skip(self) -> None:
        self._go_on(f"Skipped {named([self._row])}.")

    def do_reply(self) -> None:
        self.close()
        self._board.home.act_on(self._row, "reply")

    def _go_on(self, news: str) -> None:
        is_on_top = self.navigator.top is self
        self.close()
        if self._round and is_on_top and not self._round.go_on_from(self._row):
            news += " Nothing else is ready for review."
        self._board.status.say(news)
