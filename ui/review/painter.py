"""Draws each row of a diff as lines of the screen."""

import re
from itertools import zip_longest

from ...domain.review.comments import Place
from ...domain.text import plural
from ..kit.lines import Line, first_lines, fit, head, indented, joined, line_width, rule, width_of, wrap
from .colours import LONGEST_LINE, coloured, sliced, visible
from .files import ShownFile
from .rows import CodeLine, CodeRow, DiffRow, Gap, Note, Remark, Title

# No row is taller, so that any row fits a small screen.
_TALLEST_ROW = 12
_WIDEST_COMMENT = 100
_GUTTER_STYLES = {"+": "added", "-": "removed", " ": "faint"}
_ROWS_KEPT = 1000
_BREAK = re.compile(r".*[ ,(\[{]")
COMMENT_ICON = "»"
DIVIDER = ("faint", "│")


def counts(added: int, removed: int) -> Line:
    return joined(
        [("good", f"+{added}") if added else None, ("bad", f"-{removed}") if removed else None], " "
    )


def title(file: ShownFile, width: int) -> Line:
    folder, _, name = visible(str(Place(".")) if file.path == "." else file.path).rpartition("/")
    mark = ("good", "✓ ") if file.is_read else ("dim", "▸ " if file.is_folded else "")
    comments = ("ask", f"{COMMENT_ICON} {len(file.comments)}") if file.comments else None
    right = joined([comments, counts(file.entry["added"], file.entry["removed"])], "  ")
    # A long folder gives way to the file's own name.
    room = max(width - line_width(right) - width_of(name) - 13, 1)
    folder = folder if len(folder) <= room else f"…{folder[len(folder) - room + 1 :]}"
    facts = "".join(f" · {visible(fact)}" for fact in file.facts)
    return rule([mark, ("dim", folder and f"{folder}/"), ("bold", name), ("dim", facts)], width, right=right)


class Painter:
    """It remembers what it has drawn, so that a key which moves the cursor draws little."""

    def __init__(self) -> None:
        self._width = 80
        self._digits = 3
        self.sought: re.Pattern[str] | None = None
        self._drawn: dict[DiffRow, list[Line]] = {}

    def set_width(self, width: int, digits: int) -> None:
        if (width, digits) != (self._width, self._digits):
            self._width, self._digits = width, digits
            self._drawn.clear()

    def seek(self, sought: re.Pattern[str] | None) -> None:
        self.sought = sought
        self._drawn.clear()

    def lines(self, file: ShownFile, row: DiffRow) -> list[Line]:
        if row not in self._drawn:
            if len(self._drawn) > _ROWS_KEPT:
                self._drawn.clear()
            self._drawn[row] = self._draw(file, row)
        return self._drawn[row]

    def _draw(self, file: ShownFile, row: DiffRow) -> list[Line]:
        if isinstance(row, Title):
            return [title(file, self._width)]
        if isinstance(row, Gap):
            hidden = plural(row.last - row.first + 1, "line") if row.last else "the rest of the file"
            heading = f"  {visible(row.heading[:200])}"
            return [[("accent", f"{'⋯':>{self._digits}}   "), ("faint", hidden), ("dim", heading)]]
        if not file.is_split:
            return self._side(file, row, self._width, is_old=False)
        half = (self._width - 2) // 2
        left = self._side(file, row, half, is_old=True)
        right = self._side(file, row, self._width - 2 - half, is_old=False)
        blank: Line = []
        beside = zip_longest(left, right, fillvalue=blank)
        return [[*_padded(one, half + 1), DIVIDER, *other] for one, other in beside]

    def _side(self, file: ShownFile, row: CodeRow | Remark | Note, width: int, *, is_old: bool) -> list[Line]:
        """Draws a row in one column, which is the new file's unless they are side by side."""
        if isinstance(row, CodeRow):
            return self._code(file, row.sides[0 if is_old else -1], width, is_old_side=is_old)
        if is_old != (file.is_split and isinstance(row, Remark) and row.comment["removed"]):
            return []
        margin = " " * (self._digits + 3)
        room = min(width - len(margin), _WIDEST_COMMENT)
        lines = self._remark(row, room) if isinstance(row, Remark) else wrap([(row.style, row.text)], room)
        return indented(lines, ("", margin))

    def _code(self, file: ShownFile, line: CodeLine | None, width: int, *, is_old_side: bool) -> list[Line]:
        if line is None:
            return []
        number, style = line.old if is_old_side else line.new or line.old, _GUTTER_STYLES[line.sign]
        room = max(width - self._digits - 3, 8)
        lines = _broken(coloured(line, file.path, self.sought), room)
        if len(lines) > _TALLEST_ROW or len(line.text) > LONGEST_LINE:
            notice: Line = [("warn", f"… a line of {len(line.text):,} characters")]
            lines = [*lines[: _TALLEST_ROW - 1], fit(notice, room)]
        gutters = (f"{number:>{self._digits}} {line.sign}", " " * (self._digits + 2))
        return [[(style, gutters[index > 0]), ("", " "), *each] for index, each in enumerate(lines)]

    def _remark(self, row: Remark, width: int) -> list[Line]:
        comment = row.comment
        style, first, last = "accent" if comment["sent"] else "warn", comment["line"], comment["end_line"]
        whole = "the work" if comment["path"] == "." else "the file"
        place = whole if not first else f"line {first}" if first == last else f"lines {first}-{last}"
        state = "not sent yet"
        if comment["sent"]:
            state = "sent, and changed since" if comment["outdated"] else "sent"
        elif comment["outdated"]:
            state += ", and changed since"
        heading = f"On {'removed ' if comment['removed'] and first else ''}{place}"
        heading += ", by its reviewer" if comment["reviewer"] else ""
        heading += f", by {comment['author']} on the pull request" if comment["author"] else ""
        quoted = comment["quote"].split("\n") if comment["quote"] and not row.is_beside else []
        body = first_lines([fit([("dim", f"> {visible(line)}")], width - 3) for line in quoted], 3)
        body += wrap([("", "\n".join(map(visible, comment["text"].split("\n"))))], width - 3)
        body = first_lines(body, _TALLEST_ROW - 1)
        return indented([fit([(style, heading), ("dim", f" · {state}")], width - 3), *body], (style, "┃ "))


def _padded(line: Line, width: int) -> Line:
    return [*line, ("", " " * (width - line_width(line)))]


def _broken(spans: Line, width: int) -> list[Line]:
    """Breaks code after a space or a sign near the edge, and indents the rest. Every character is kept."""
    text = "".join(part for _, part in spans)
    if width_of(text) <= width:
        return [spans]
    indent = " " * min(len(text) - len(text.lstrip(" ")) + 2, width // 3)
    lines: list[Line] = []
    start = 0
    while start < len(text) and len(lines) <= _TALLEST_ROW:
        margin = indent if lines else ""
        part = head(text[start:], width - len(margin)) or text[start]
        if start + len(part) < len(text):
            near_edge = _BREAK.match(part, len(part) * 2 // 3)
            part = part[: near_edge.end()] if near_edge else part
        lines.append([("", margin), *sliced(spans, start, start + len(part))])
        start += len(part)
    return lines
