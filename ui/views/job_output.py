"""A shell job's output, live."""

from contextlib import suppress
from pathlib import Path

import urwid

from ...domain.rows.row import Row
from ...domain.session import commands
from ..shell import Shell, View
from ..widgets.lines import Line, Lines, as_last_drawn, indented, rule, wrap
from ..widgets.pager import Pager
from ..widgets.theme import STATE_STYLE, icon

# `logs` has the rest.
_TAIL_BYTES = 100_000


def output_lines(text: str, width: int) -> list[Line]:
    shown = map(as_last_drawn, text.rstrip().split("\n"))
    return [piece for line in shown for piece in wrap([("", line)], width)]


class OutputView(View):
    context = "page"

    def __init__(self, shell: Shell, row: Row) -> None:
        super().__init__(shell)
        self._row = row
        self._drawn: tuple[object, list[Line]] = (None, [])
        self._pager = Pager(self._lines, follow=True)
        self.widget = urwid.Frame(self._pager, header=Lines(self._title))
        shell.command(row.id, commands.MarkRead())

    def _title(self, width: int) -> list[Line]:
        row = self._row = self.board.rows.get(self._row.id, self._row)
        status = row.state if row.exit_status is None else f"exit status {row.exit_status}"
        style = STATE_STYLE[row.state]
        return [rule([(style, icon(row)), ("bold", f" $ {row.command}")], width, "accent", [(style, status)])]

    def _lines(self, width: int) -> list[Line]:
        with suppress(OSError), Path(self._row.output_file or "").open("rb") as file:
            size = file.seek(0, 2)
            if self._drawn[0] != (size, width):
                file.seek(max(size - _TAIL_BYTES, 0))
                lines = output_lines(file.read().decode(errors="replace"), width - 2)
                if size > _TAIL_BYTES:
                    notice = f"… {size - _TAIL_BYTES:,} earlier bytes; `agent-board logs` has them"
                    lines.insert(0, [("faint", notice)])
                self._drawn = (size, width), indented(lines, ("", " "))
        return self._drawn[1]

    def act(self, action: str) -> bool:
        return self._pager.move(action) or super().act(action)
