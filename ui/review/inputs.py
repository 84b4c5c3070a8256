"""The box under a review in which a comment or a search is typed, and the page with the whole account."""

from collections.abc import Callable

import urwid

from ...domain.rows.row import Row
from ...protocol.plans import PlanReportJson
from ..kit.editor import Editor, EditorBox
from ..kit.lines import Line, LinesWidget, indented, paragraph, rule
from ..kit.navigation import Navigator, View
from ..kit.pager import Pager
from ..rows import landing_lines
from ..rows.plan_report import report_lines


class ReviewInput(View):
    """The diff stays in view above it."""

    editor: Editor

    def __init__(
        self,
        below: View,
        context: str,
        title: str,
        text: str,
        *,
        submit: Callable[[str], None],
        leave: Callable[[str], None] = lambda _: None,
        edit_outside: Callable[[Editor], None],
    ) -> None:
        """`submit` gets the text on Enter, and `leave` on Esc."""
        super().__init__(below.navigator)
        self.context = context
        self._submit = submit
        self._leave = leave
        self._edit_outside = edit_outside
        self.editor = Editor("\\ before Enter makes a new line" if context == "comment" else "")
        self.editor.value = text
        heading = LinesWidget(lambda width: [rule([("title", title)], width, "accent")])
        box = urwid.Pile([("pack", heading), ("pack", EditorBox(self.editor))], focus_item=1)
        self.widget = urwid.Frame(below.widget, footer=box, focus_part="footer")

    def do_submit(self) -> None:
        if self.context != "comment" or not self.editor.break_line_at_backslash():
            self.close()
            self._submit(self.editor.value)

    def do_back(self) -> None:
        self.close()
        self._leave(self.editor.value)

    def do_editor(self) -> None:
        self._edit_outside(self.editor)


class AccountView(View):
    """Shows in full what the top of a review has room only to begin."""

    context = "page"

    def __init__(
        self, navigator: Navigator, row: Row, task: str, merge_key: str, report: PlanReportJson | None = None
    ) -> None:
        super().__init__(navigator)
        self._row = row
        self._texts = {"Task": row.command or task, "Says": row.error or row.last_text or row.summary}
        self._merge_key = merge_key
        self._report = report
        self._pager = Pager(self._draw)
        title = LinesWidget(lambda width: [rule([("bold", row.name)], width, "accent")])
        self.widget = urwid.Frame(self._pager, header=title)

    def _draw(self, width: int) -> list[Line]:
        lines: list[Line] = [*report_lines(self._report, width - 2), []] if self._report else []
        for label, text in () if self._report else self._texts.items():
            lines += [[("title", label)], *paragraph("", text, width - 2), []]
        for note in self._row.notes:
            lines += paragraph("warn", note, width - 2)
        return indented(lines + landing_lines.details(self._row, width - 2, self._merge_key), ("", " "))

    def act(self, action: str) -> bool:
        return self._pager.move(action) or super().act(action)
