"""A session's changes, file by file."""

from collections.abc import Callable, Sequence

import urwid

from ...domain.rows.row import Row
from ...domain.text import plural
from ...protocol.messages import Diff
from ..navigation import Navigator, View
from ..requests import Requests
from ..widgets.diff_lines import DiffLines
from ..widgets.lines import Line, LinesWidget, rule
from ..widgets.pager import Pager
from ..widgets.row_list import change_counts


class DiffView(View):
    """It opens before git has answered, or keys meant for it would be taken for the list's commands."""

    context = "diff"

    def __init__(
        self,
        navigator: Navigator,
        row: Row,
        requests: Requests,
        *,
        say: Callable[[str], None],
        act_in_list: Callable[[Row, str], bool],
    ) -> None:
        super().__init__(navigator)
        self._row = row
        self._requests = requests
        self._say = say
        self._act_in_list = act_in_list
        self._diff = ""
        self._lines = DiffLines("", 0)
        self._pager = Pager(self._draw)
        self.widget = urwid.Frame(self._pager, header=LinesWidget(self._title))
        requests.spawn(self._fetch)

    async def _fetch(self) -> None:
        try:
            self._diff = await self._requests.ask(Diff(self._row.id))
        finally:
            if not self._diff:
                self.close()
        if self._diff:
            self._lines = DiffLines(self._diff, self.navigator.width)
        else:
            self._say("It has changed nothing.")

    def _draw(self, width: int) -> Sequence[Line]:
        if not self._diff:
            return [[], [("dim", " Reading its changes…")]]
        if width != self._lines.width:
            self._lines = DiffLines(self._diff, width)
        return self._lines

    def _title(self, width: int) -> list[Line]:
        files = self._lines.files
        reached = [name for start, name in files.items() if start <= self._pager.top]
        where = f"  {reached[-1]} ({len(reached)} of {plural(len(files), 'file')})" if reached else ""
        return [rule([("bold", self._row.name), ("dim", where)], width, "accent", change_counts(self._row))]

    def act(self, action: str) -> bool:
        if action in ("reply", "merge"):
            self.close()
            return self._act_in_list(self._row, action)
        return self._pager.move(action) or super().act(action)

    def do_next(self) -> None:
        top = self._pager.top
        next_file = min((start for start in self._lines.files if start > top), default=top)
        self._pager.scroll(next_file - top)

    def do_previous(self) -> None:
        top = self._pager.top
        previous_file = max((start for start in self._lines.files if start < top), default=top)
        self._pager.scroll(previous_file - top)
