"""Styled lines, which are what every view draws.

Any text may be given to these functions. They remove its control sequences, do a bounded amount of work
however long it is, and mark each place where they leave something out.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import urwid

from ...domain.text import plural, printable

# A span is the name of a style in the theme, and a text.
Span = tuple[str, str]
Line = list[Span]
# This is a span as urwid takes it: a style, no special character set, and UTF-8.
_Run = tuple[str | None, None, bytes]

# This is more characters of one text than anyone reads on a screen.
LONGEST_TEXT = 60_000
_ROOM_FOR_NOTICE = 60
# Accents and joined emoji put several characters in one column.
_CHARACTERS_PER_COLUMN = 4
_WORD = re.compile(r"\n| +|[^ \n]+")
# No script piles this many accents or invisible characters on one letter.
_PILED_MARKS = re.compile(r"([\u0300-\u036f\u200b-\u200f]{8})[\u0300-\u036f\u200b-\u200f]+")


def width_of(text: str) -> int:
    """Returns how many columns of a terminal the text takes."""
    return len(text) if text.isascii() else urwid.calc_width(text, 0, len(text))


def line_width(line: Line) -> int:
    return sum(width_of(text) for _, text in line)


def head(text: str, width: int) -> str:
    """Returns as much of the start of a text as fits in this many columns."""
    return text[:width] if text.isascii() else text[: urwid.calc_text_pos(text, 0, len(text), width)[0]]


def clipped(text: str, limit: int = LONGEST_TEXT) -> str:
    """Returns a text that is too long to lay out without its middle, saying how much is left out."""
    if len(text) <= limit:
        return text
    # The notice fits within the limit, so that clipping a second time changes nothing.
    kept = (limit - _ROOM_FOR_NOTICE) // 2
    return f"{text[:kept]}\n\n… {len(text) - 2 * kept:,} characters left out …\n\n{text[-kept:]}"


def as_last_drawn(output_line: str) -> str:
    """Returns what a terminal is left showing of a line that redraws itself, as a progress bar does."""
    return output_line.rstrip("\r").rpartition("\r")[2]


def program_output(text: str, width: int) -> list[Line]:
    """Wraps what a program printed."""
    printed_lines = map(as_last_drawn, text.rstrip().split("\n"))
    return [line for printed in printed_lines for line in wrap([("", printed)], width)]


def first_lines(lines: list[Line], count: int) -> list[Line]:
    """Returns at most `count` lines. If there were more, the last one says how many."""
    if len(lines) <= count:
        return lines
    return [*lines[: count - 1], left_out(len(lines) - count + 1, "more line")]


def last_lines(lines: list[Line], count: int) -> list[Line]:
    """Returns the last `count` lines. If there were more, a line above them says how many."""
    if len(lines) <= count:
        return lines
    return [left_out(len(lines) - count, "earlier line"), *lines[-count:]]


def left_out(count: int, noun: str) -> Line:
    """Returns the line that stands for things which are not shown, such as "… 3 more lines"."""
    return [("faint", f"… {plural(count, noun)}")]


def fit(line: Line, width: int, *, right: bool = False) -> Line:
    """Returns the line at exactly this width: padded, or cut with an ellipsis."""
    # A span may be megabytes long, so only as much of it is looked at as could plausibly be seen.
    longest = width * _CHARACTERS_PER_COLUMN + 8
    spans: Line = []
    overlong = False
    for style, text in line:
        spans.append((style, printable(text[:longest]).replace("\n", " ").replace("\t", " ")))
        overlong = len(text) > longest
        if overlong:
            break
    used = line_width(spans)
    if overlong or used > width:
        spans = _with_ellipsis(spans, width)
        used = line_width(spans)
    padding = ("", " " * (width - used))
    return [padding, *spans] if right else [*spans, padding]


def _with_ellipsis(line: Line, width: int) -> Line:
    if width <= 0:
        return []
    kept: Line = []
    room = width - 1
    for style, text in line:
        part = head(text, max(room, 0))
        kept.append((style, part))
        room -= width_of(part)
        if part != text:
            break
    return [*kept, (kept[-1][0], "…")]


def spread(left: Line, right: Line, width: int) -> Line:
    """Returns one line with a part at each edge. If they don't both fit, the left one is cut."""
    room = min(line_width(right), width)
    return fit(left, width - room) + fit(right, room)


def wrap(spans: Iterable[Span], width: int) -> list[Line]:
    """Breaks text into lines between words, or inside a word that is wider than a line."""
    lines: list[Line] = [[]]
    used, width = 0, max(width, 2)
    for style, text in spans:
        shown = _PILED_MARKS.sub(r"\1…", printable(clipped(text))).replace("\t", "    ")
        for word in _WORD.findall(shown):
            size = width_of(word)
            overflows = used > 0 and used + size > width
            if word == "\n" or (overflows and (size <= width or word[0] == " ")):
                lines.append([])
                used = 0
                if word.isspace():
                    continue
            while word and used + size > width:
                part = head(word[: width * _CHARACTERS_PER_COLUMN], width - used)
                if not part and not used:
                    # One cluster of characters can be wider than the whole line.
                    part = word[0]
                lines[-1].append((style, part))
                lines.append([])
                word, size, used = word[len(part) :], size - width_of(part), 0
            lines[-1].append((style, word))
            used += size if word else 0
    return lines


def paragraph(style: str, text: str, width: int) -> list[Line]:
    """Wraps a text that is drawn at every paint. The result is cached, so callers must not change it."""
    return _paragraph(style, clipped(text), width)


@lru_cache(maxsize=64)
def _paragraph(style: str, text: str, width: int) -> list[Line]:
    return wrap([(style, text)], width)


def indented(lines: Iterable[Line], first: Span, rest: Span | None = None) -> list[Line]:
    """Puts `first` before the first line, and `rest`, or else `first` again, before the others."""
    return [[rest if number and rest else first, *line] for number, line in enumerate(lines)]


def joined(parts: Iterable[Line | Span | None], separator: str = " · ") -> Line:
    """Joins the parts that are not empty into one line."""
    line: Line = []
    for part in filter(None, parts):
        if line:
            line.append(("faint", separator))
        line += part if isinstance(part, list) else [part]
    return line


def rule(title: Line, width: int, style: str = "faint", right: Line | None = None) -> Line:
    """Returns a horizontal rule with a title near its left end, and perhaps a remark near its right."""
    title = _cut_overlong(title, width)
    start: Line = [(style, "── "), *title, ("", " ")] if title else []
    end: Line = [("", " "), *right, (style, " ──")] if right else []
    return spread([*start, (style, "─" * (width - line_width(start) - line_width(end)))], end, width)


def _cut_overlong(line: Line, width: int) -> Line:
    """Drops what `fit` would never look at, so that measuring the line is quick."""
    return [(style, text[: width * _CHARACTERS_PER_COLUMN + 9]) for style, text in line]


def short_path(path: str) -> str:
    """Writes the home folder as ~."""
    home = str(Path.home())
    return "~" + path[len(home) :] if home != "/" and f"{path}/".startswith(f"{home}/") else path


@lru_cache(maxsize=512)
def _runs(line: tuple[Span, ...], width: int) -> tuple[_Run, ...]:
    return tuple((style or None, None, text.encode()) for style, text in fit(list(line), width) if text)


class _LinesCanvas(urwid.Canvas):
    """A canvas that keeps its lines as the runs that the screen takes.

    Urwid's own `TextCanvas` works those out anew at every paint, which is a third of the paint's time.
    """

    def __init__(self, lines: list[tuple[_Run, ...]], width: int) -> None:
        super().__init__()
        self._lines, self._width = lines, width

    def rows(self) -> int:
        return len(self._lines)

    def cols(self) -> int:
        return self._width

    def content(
        self, trim_left: int = 0, trim_top: int = 0, cols: int = 0, rows: int = 0, attr: Any = None
    ) -> Iterator[Any]:
        lines = self._lines[trim_top : trim_top + rows if rows else None]
        if not (trim_left or attr or 0 < cols < self._width):
            return map(list, lines)
        # Something lies over a part of it, or changes its colours.
        texts = [b"".join(text for _, _, text in line) for line in lines]
        styles: list[Any] = [[(style, len(text)) for style, _, text in line] for line in lines]
        whole = urwid.TextCanvas(texts, styles, maxcol=self._width, check_width=False)
        return whole.content(trim_left, 0, cols, rows, attr)


def canvas(lines: Sequence[Line], width: int, height: int) -> urwid.Canvas:
    """Returns the lines in the form that urwid paints, cut or padded to this size."""
    padded = (*lines[:height], *([] for _ in range(height - len(lines))))
    return _LinesCanvas([_runs(tuple(line), width) for line in padded], width)


class LinesWidget(urwid.Widget):
    """A widget as tall as the lines that `draw` returns for a width. It calls `draw` at every paint."""

    _sizing = frozenset([urwid.FLOW])
    no_cache = ["render", "rows"]  # noqa: RUF012

    def __init__(self, draw: Callable[[int], Sequence[Line]]) -> None:
        super().__init__()
        self._draw = draw

    def rows(self, size: tuple[int], focus: bool = False) -> int:
        return len(self._draw(size[0]))

    def render(self, size: tuple[int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        lines = self._draw(size[0])
        return canvas(lines, size[0], len(lines))


class ClickableLines(LinesWidget):
    def __init__(self, draw: Callable[[int], Sequence[Line]], on_click: Callable[[int, int], None]) -> None:
        """`on_click` is given the column and the line."""
        super().__init__(draw)
        self._on_click = on_click

    def mouse_event(self, size: object, event: str, button: int, col: int, row: int, focus: bool) -> bool:
        if event == "mouse press" and button == 1:
            self._on_click(col, row)
        return True
