"""Peek: the selected session's latest output and question, under the list, with a box to reply in."""

from ...domain.rows.groups import status_of
from ...domain.rows.row import Row
from ...protocol.transport.async_client import Update
from ..attach.attaching import attach
from ..completion.scope import Scope, reply_scope
from ..completion.view import CompletingView
from ..context.board import Board
from ..context.session_names import with_names
from ..kit.editor import Editor
from ..kit.lines import Line, LinesWidget, indented, joined, rule
from ..kit.pager import Pager, ShrinkToFit
from ..kit.theme import icon, status_style
from ..rows import details
from .reply_box import ReplyBox

# The board's header and footer, and peek's own titles, take this many lines.
_FIXED_LINES = 7


class Peek(CompletingView):
    context = "peek"
    editor: Editor

    def __init__(self, board: Board, row: Row) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._reply = reply = ReplyBox(board, row)
        self.editor = reply.editor
        self._pager = Pager(self._body, follow=True)
        body = ShrinkToFit(self._pager, self._room_for_body)
        self._completions = self.completion_list(board, self._scope)
        self.widget = board.home.above(
            LinesWidget(self._title), body, self._completions, reply.title, reply.box, with_preview=False
        )
        board.mark_read(reply.row)

    @property
    def _row(self) -> Row:
        return with_names(self._reply.row, self._board.sessions.names)

    def _scope(self) -> Scope | None:
        return reply_scope([self._reply.row], answers_dialog=self._reply.answers_dialog)

    def _room_for_body(self) -> int:
        """Returns the lines that are left once a few rows of the list and the reply box have theirs."""
        height = self.navigator.height
        list_lines = max(height // 5, 3)
        size = (self.navigator.width,)
        box_lines = self._reply.box.rows(size) + self._completions.rows(size)
        return max(height - _FIXED_LINES - list_lines - box_lines, 1)

    def _title(self, width: int) -> list[Line]:
        row = self._row
        style = status_style(row)
        above = (
            ("dim", f"↑ {self._pager.top} more ({self._board.key('page_up', 'peek')})")
            if self._pager.top
            else None
        )
        state = joined([above, (style, status_of(row).lower())])
        figures = details.figures(row, self._board.sessions.total_cost(row))
        return [
            rule([(style, icon(row)), ("bold", f" {row.name}")], width, "accent", state),
            [("", " "), *joined([figures, details.surroundings(row)])],
        ]

    def _body(self, width: int) -> list[Line]:
        standing = details.standing(self._row, self.editor.edit_text, width - 2)
        lines: list[Line] = []
        for section in (*details.results(self._row, width - 2, self._board.key("merge")), standing):
            if section:
                lines += [[], *section]
        lines.append([])
        if self._pager.following:
            self._scroll_to_end(len(lines), len(standing) + 1)
        return indented(lines, ("", " "))

    def _scroll_to_end(self, total: int, last_section: int) -> None:
        """Shows the end of the body, except that a question which does not fit is shown from its start."""
        room = self._room_for_body()
        if self._row.question and last_section > room:
            self._pager.top, self._pager.following = total - last_section, False
        else:
            self._pager.top = max(total - room, 0)

    def _show(self, row: Row) -> None:
        self._reply.switch_to(row)
        self._pager.following = True
        self._board.mark_read(row)

    def _select(self, row: Row) -> None:
        self._board.sessions.select(row.id)
        self._show(row)

    def after_update(self, update: Update) -> None:
        before, row = self._row, self._board.sessions.rows.get(self._row.id)
        if row is None:
            self.close()
            return
        self._reply.refresh(row)
        if row.question != before.question:
            self._pager.following = True
        # If it was unread before as well, the request to mark it is already on its way.
        if not before.unread:
            self._board.mark_read(row)

    def after_mouse_in_list(self, *, clicked: bool) -> None:
        selected = self._board.sessions.selected
        if selected and selected.id != self._row.id:
            self._show(selected)

    def after_input(self) -> None:
        self._reply.prepare_pi()

    def after_close(self) -> None:
        self._reply.abandon()

    def type(self, key: str) -> None:
        if key == " " and self.editor.is_empty:
            self.close()
        else:
            super().type(key)

    def do_submit(self) -> None:
        if not self.editor.break_line_at_backslash():
            self._reply.send(follow_up=False)

    def do_follow_up(self) -> None:
        self._reply.send(follow_up=True)

    def do_editor(self) -> None:
        self._board.edit_outside(self.editor)

    def do_up(self) -> bool:
        return self._step(-1)

    def do_down(self) -> bool:
        return self._step(1)

    def _step(self, direction: int) -> bool:
        """Moves to the session above or below. Returns False if the key should move the caret instead."""
        if self.editor.has_line(direction, self.navigator.width):
            return False
        rows = self._board.sessions.visible()
        ids = [row.id for row in rows]
        index = ids.index(self._row.id) + direction if self._row.id in ids else 0
        if 0 <= index < len(rows):
            self._select(rows[index])
        return True

    def do_next_attention(self) -> None:
        if row := self._board.sessions.next_for_attention():
            self._select(row)
        else:
            self._board.status.say("Nothing needs you.")

    def do_page_up(self) -> None:
        self._pager.move("page_up")

    def do_page_down(self) -> None:
        self._pager.move("page_down")

    def do_stop(self) -> None:
        self._board.commands.stop([self._row])

    def do_attach(self) -> bool:
        """Attaches if the box is empty. Otherwise the key moves the caret."""
        if not self.editor.is_empty:
            return False
        attach(self._board, self._row)
        return True
