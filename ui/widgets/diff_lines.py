"""Git's diff as numbered, coloured lines."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from .highlighting import highlight, lexer_for_file
from .lines import Line, rule, wrap

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)")
_SIGN_STYLES = {"+": "good", "-": "bad"}
# The line number, the sign and a margin take this many columns.
_GUTTER = 9
# A generated file is shown only this far, so that the view opens quickly and reaches the files after it.
LINES_PER_FILE = 20_000


class _Code(NamedTuple):
    """A line of the screen that holds code, and has not been coloured yet."""

    file: str
    number: str
    sign: str
    text: str


class DiffLines(Sequence[Line]):
    """The lines of a diff at one width. Only those that are looked at get highlighted."""

    def __init__(self, diff: str, width: int) -> None:
        self.width = width
        # This maps the index of each file's first line to the file's name.
        self.files: dict[int, str] = {}
        self._lines: list[Line | _Code] = []
        for part in re.split(r"^diff --git ", diff, flags=re.M)[1:]:
            self._add_file(part.rstrip("\n").split("\n"))

    def _add_file(self, rows: list[str]) -> None:
        name = re.split(r' "?b/', rows[0], maxsplit=1)[-1].removesuffix('"')
        self.files[len(self._lines)] = name
        self._lines += [[], rule([("bold", name)], self.width)]
        # This is the number of the next line in the new file. It is None before the first hunk.
        number = None
        for row in rows[1 : LINES_PER_FILE + 1]:
            if hunk := _HUNK.match(row):
                skips_lines = number is not None or int(hunk[1]) > 1
                if skips_lines:
                    self._lines.append([("faint", f"{'⋯':>6}  {hunk[2]}")])
                number = int(hunk[1])
            elif number is None:
                if not row.startswith(("index ", "--- ", "+++ ")):
                    self._lines.append([("dim", f" {row}")])
            elif row.startswith(("-", "\\")):
                self._add_code(name, "", row)
            else:
                self._add_code(name, str(number), row)
                number += 1
        surplus = len(rows) - 1 - LINES_PER_FILE
        if surplus > 0:
            self._lines.append([("warn", f" … {surplus:,} more lines; `agent-board diff` prints them")])
            # The supervisor ends a diff that it cut short with a notice, which is no line of any hunk.
            if not rows[-1].startswith(("+", "-", " ", "\\")):
                self._lines += wrap([("warn", f" {rows[-1]}")], self.width)

    def _add_code(self, file: str, number: str, row: str) -> None:
        """Adds one line of code, over as many lines of the screen as it needs."""
        sign, code = row[:1], row[1:].expandtabs(4)
        step = max(self.width - _GUTTER, 10)
        if not code.isascii() and any(east_asian_width(each) in "WF" for each in set(code)):
            step //= 2
        for start in range(0, len(code) or 1, step):
            self._lines.append(_Code(file, "" if start else number, sign, code[start : start + step]))

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [_coloured(line) for line in self._lines[index]]
        return _coloured(self._lines[index])


def _coloured(line: Line | _Code) -> Line:
    if not isinstance(line, _Code):
        return line
    gutter = (_SIGN_STYLES.get(line.sign, "faint"), f"{line.number:>6} {line.sign}")
    # What was added is what needs reading, so it alone gets the syntax colours.
    if line.sign == "+":
        return [gutter, *highlight(line.text, lexer_for_file(line.file), "good")]
    return [gutter, ("bad" if line.sign == "-" else "dim", line.text)]
