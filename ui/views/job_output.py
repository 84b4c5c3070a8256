"""A shell job's output, live."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import urwid

from ...domain.rows.row import Row
from ..navigation import Navigator, View
from ..widgets.lines import Line, LinesWidget, indented, program_output, rule
from ..widgets.pager import Pager
from ..widgets.theme import STATE_STYLE, icon

# Only this much of the end of the output is shown.
_TAIL_BYTES = 100_000


class JobOutputView(View):
    context = "page"

    def __init__(self, navigator: Navigator, row: Row, rows: Mapping[str, Row]) -> None:
        super().__init__(navigator)
        self._row = row
        self._rows = rows
        self._lines: list[Line] = []
        # The lines were laid out for this size of the file and this width.
        self._laid_out_for: tuple[int, int] | None = None
        self._pager = Pager(self._draw, follow=True)
        self.widget = urwid.Frame(self._pager, header=LinesWidget(self._title))

    def _title(self, width: int) -> list[Line]:
        row = self._row = self._rows.get(self._row.id, self._row)
        status = row.state if row.exit_status is None else f"exit status {row.exit_status}"
        style = STATE_STYLE[row.state]
        return [rule([(style, icon(row)), ("bold", f" $ {row.command}")], width, "accent", [(style, status)])]

    def _draw(self, width: int) -> list[Line]:
        # The file does not exist until the job has started.
        with suppress(OSError), Path(self._row.output_file or "").open("rb") as file:
            size = file.seek(0, 2)
            if self._laid_out_for != (size, width):
                skipped = file.seek(max(size - _TAIL_BYTES, 0))
                lines = program_output(file.read(_TAIL_BYTES).decode(errors="replace"), width - 2)
                if skipped:
                    lines.insert(0, [("faint", f"… {skipped:,} earlier bytes; `agent-board logs` has them")])
                self._lines, self._laid_out_for = indented(lines, ("", " ")), (size, width)
        return self._lines

    def act(self, action: str) -> bool:
        return self._pager.move(action) or super().act(action)
