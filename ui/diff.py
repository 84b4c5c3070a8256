"""A session's changes, file by file."""

import re
from collections.abc import Sequence
from typing import Any

import urwid

from ..domain.row import Row
from ..domain.text import plural
from ..protocol.messages import Diff
from . import markdown
from .lines import Line, Lines, rule, width_of
from .pager import Pager
from .row_list import change_counts
from .shell import Shell, View

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)")
_SIGNS = {"+": "good", "-": "bad"}


def open_diff(shell: Shell, row: Row) -> None:
    # Opened before git answers, or keys meant for the diff would be taken for the list's commands.
    view = DiffView(shell, row)
    shell.open(view)
    shell.spawn(view.fetch)


class _DiffLines(Sequence[Line]):
    """Highlights only the lines that are looked at."""

    def __init__(self, text: str, width: int) -> None:
        self.width = width
        # Each file's name, by its first line.
        self.files: dict[int, str] = {}
        # A finished line, or a file with a number, a sign and code.
        self._lines: list[Line | tuple[str, str, str, str]] = []
        for part in re.split(r"^diff --git ", text, flags=re.M)[1:]:
            self._add_file(part.rstrip("\n").split("\n"))

    def _add_file(self, rows: list[str]) -> None:
        name = re.split(r' "?b/', rows[0], maxsplit=1)[-1].removesuffix('"')
        self.files[len(self._lines)] = name
        self._lines += [[], rule([("bold", name)], self.width)]
        number, room = None, max(self.width - 9, 10)
        for row in rows[1:]:
            if hunk := _HUNK.match(row):
                self._lines += (
                    [[("faint", f"{'⋯':>6}  {hunk[2]}")]] if number is not None or int(hunk[1]) > 1 else []
                )
                number = int(hunk[1])
            elif number is None:
                self._lines += [] if row.startswith(("index ", "--- ", "+++ ")) else [[("dim", f" {row}")]]
            else:
                sign, code = row[:1], row[1:].expandtabs(4)
                step = room if width_of(code) == len(code) else room // 2
                for start in range(0, len(code) or 1, step):
                    self._lines.append(
                        (
                            name,
                            "" if sign in "-\\" or start else str(number),
                            sign,
                            code[start : start + step],
                        )
                    )
                number += sign not in "-\\"

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: Any) -> Any:
        return (
            list(map(_styled, self._lines[index]))
            if isinstance(index, slice)
            else _styled(self._lines[index])
        )


def _styled(line: Line | tuple[str, str, str, str]) -> Line:
    if isinstance(line, list):
        return line
    name, number, sign, code = line
    style = _SIGNS.get(sign, "faint")
    # What was added is what needs reading, so it gets the syntax colours.
    spans = (
        markdown.highlight(code, markdown.lexer_for(name, file=True), "good")
        if sign == "+"
        else [("bad" if sign == "-" else "dim", code)]
    )
    return [(style, f"{number:>6} {sign}"), *spans]


class DiffView(View):
    context = "diff"

    def __init__(self, shell: Shell, row: Row) -> None:
        super().__init__(shell)
        self._row, self._text = row, ""
        self._lines = _DiffLines("", 0)
        self._pager = Pager(self._draw)
        self.widget = urwid.Frame(self._pager, header=Lines(self._title))

    async def fetch(self) -> None:
        try:
            self._text = await self.shell.ask(Diff(self._row.id))
        finally:
            if not self._text:
                self.shell.close(self)
        if self._text:
            self._lines = _DiffLines(self._text, self.shell.size[0])
        else:
            self.shell.say("It has changed nothing.")

    def _draw(self, width: int) -> Sequence[Line]:
        if not self._text:
            return [[], [("dim", " Reading its changes…")]]
        if width != self._lines.width:
            self._lines = _DiffLines(self._text, width)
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
