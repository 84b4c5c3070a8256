"""A shell job's output, live."""

import urwid

from ...domain.rows.remote_facts import words_for_absence
from ...domain.rows.row import Row
from ...protocol.output import OutputPageJson, ReadOutput, bytes_in
from ...protocol.transport.async_client import Connected, RowChanges, Update
from ..context.board import Board
from ..kit.lines import Line, LinesWidget, indented, program_output, rule
from ..kit.navigation import View
from ..kit.pager import Pager
from ..kit.theme import STATE_STYLE, icon
from ..rows.details import offline_lines

# Only this much of the end of the output is shown.
_TAIL_BYTES = 100_000


class JobOutputView(View):
    context = "page"

    def __init__(self, board: Board, row: Row) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._row = row
        self._lines: list[Line] = []
        self._tail: OutputPageJson | None = None
        # The lines were laid out for this tail and this width.
        self._laid_out_for: object = None
        self._refresh = board.requests.refresher(self._fetch)
        if not board.requests.offline_reason:
            board.requests.spawn(self._fetch)
        self._pager = Pager(self._draw, follow=True)
        self.widget = urwid.Frame(self._pager, header=LinesWidget(self._title))

    def _title(self, width: int) -> list[Line]:
        row = self._row = self._board.sessions.rows.get(self._row.id, self._row)
        status = row.state if row.exit_status is None else f"exit status {row.exit_status}"
        style = STATE_STYLE[row.state]
        title = rule([(style, icon(row)), ("bold", f" $ {row.command}")], width, "accent", [(style, status)])
        return [title, *offline_lines(self._board.requests.offline_reason or words_for_absence(row), width)]

    async def _fetch(self) -> None:
        self._tail = await self._board.requests.ask(ReadOutput(self._row.id, length=_TAIL_BYTES))

    def after_update(self, update: Update) -> None:
        is_news = isinstance(update, RowChanges) and any(row.id == self._row.id for row in update.rows)
        if is_news or isinstance(update, Connected):
            self._refresh()

    def after_input(self) -> None:
        self._refresh()

    def _draw(self, width: int) -> list[Line]:
        if self._tail and self._laid_out_for != (self._tail, width):
            lines = program_output(bytes_in(self._tail).decode(errors="replace"), width - 2)
            if skipped := self._tail["start"]:
                lines.insert(0, [("faint", f"… {skipped:,} earlier bytes; `agent-board logs` has them")])
            self._lines, self._laid_out_for = indented(lines, ("", " ")), (self._tail, width)
        return self._lines

    def act(self, action: str) -> bool:
        return self._pager.move(action) or super().act(action)
