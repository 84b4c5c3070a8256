"""A session's changes, file by file."""

from collections.abc import Sequence

import urwid

from ...domain.rows.row import Row
from ...domain.text import plural
from ...protocol.messages import Diff
from ..shell import Shell, View
from ..widgets.diff_lines import DiffLines
from ..widgets.lines import Line, Lines, rule
from ..widgets.pager import Pager
from ..widgets.row_list import change_counts


def open_diff(shell: Shell, row: Row) -> None:
    # Opened before git answers, or keys meant for the diff would be taken for the list's commands.
    view = DiffView(shell, row)
    shell.open(view)
    shell.spawn(view.fetch)


class DiffView(View):
    context = "diff"

    def __init__(self, shell: Shell, row: Row) -> None:
        super().__init__(shell)
        self._row, self._text = row, ""
        self._lines = DiffLines("", 0)
        self._pager = Pager(self._draw)
        self.widget = urwid.Frame(self._pager, header=Lines(self._title))

    async def fetch(self) -> None:
        try:
            self._text = await self.shell.ask(Diff(self._row.id))
        finally:
            if not self._text:
                self.shell.close(self)
        if self._text:
            self._lines = DiffLines(self._text, self.shell.size[0])
        else:
            self.shell.say("It has changed nothing.")

    def _draw(self, width: int) -> Sequence[Line]:
        if not self._text:
            return [[], [("dim", " Reading its changes…")]]
        if width != self._lines.width:
            self._lines = DiffLines(self._text, width)
        return self._lines

    def _title(self, width: int) -> list[Line]:
        passed = [name for start, name in self._lines.files.items() if start <= self._pager.top]
        where = (
            f"  {passed[-1]} ({len(passed)} of {plural(len(self._lines.files), 'file')})" if passed else ""
        )
        return [rule([("bold", self._row.name), ("dim", where)], width, "accent", change_counts(self._row))]

    def do_next(self) -> None:
        top = self._pager.top
        self._pager.scroll(min((start for start in self._lines.files if start > top), default=top) - top)

    def do_previous(self) -> None:
        top = self._pager.top
        self._pager.scroll(max((start for start in self._lines.files if start < top), default=top) - top)

    def act(self, action: str) -> bool:
        if action in ("reply", "merge"):
            return self.hand_to_list(self._row, action)
        return self._pager.move(action) or super().act(action)
