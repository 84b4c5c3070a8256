"""Styled lines: what every view draws. All text is made printable on its way in here."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import urwid

from ..domain.text import printable

Span = tuple[str, str]
Line = list[Span]

_WORD = re.compile(r"\n| +|[^ \n]+")


def width_of(text: str) -> int:
    return len(text) if text.isascii() else urwid.calc_width(text, 0, len(text))


def line_width(line: Line) -> int:
    return sum(width_of(text) for _, text in line)


def _head(text: str, width: int) -> str:
    return text[:width] if text.isascii() else text[: urwid.calc_text_pos(text, 0, len(text), width)[0]]


def fit(line: Line, width: int, *, right: bool = False) -> Line:
    """Exactly this wide: padded, or cut with an ellipsis."""
    line = [
        (style, printable(text[: width * 4 + 8]).replace("\n", " ").replace("\t", " "))
        for style, text in line
    ]
    if line_width(line) > width:
        kept, room = [], width - 1
        for style, text in line:
            kept.append((style, part := _head(text, max(room, 0))))
            room -= width_of(part)
            if part != text:
                break
        line = [*kept, (kept[-1][0], "…")] if width > 0 else []
    padding = ("", " " * (width - line_width(line)))
    return [padding, *line] if right else [*line, padding]


def spread(left: Line, right: Line, width: int) -> Line:
    room = min(line_width(right), width)
    return fit(left, width - room) + fit(right, room)


def wrap(spans: Iterable[Span], width: int) -> list[Line]:
    lines: list[Line] = [[]]
    used, width = 0, max(width, 2)
    for style, text in spans:
        for word in _WORD.findall(printable(text).replace("\t", "    ")):
            size = width_of(word)
            if word == "\n" or (used and used + size > width and (size <= width or word[0] == " ")):
                lines.append([])
                used = 0
                if word.isspace():
                    continue
            while used + size > width:
                part = _head(word[: width * 4], width - used)
                # A cluster can be wider than the whole line.
                part = part or ("" if used else word[0])
                lines[-1].append((style, part))
                lines.append([])
                word, size, used = (
                    word[len(part) :],
                    size - max(width_of(part), 0) if len(word) > len(part) else 0,
                    0,
                )
            lines[-1].append((style, word))
            used += size
    return lines


def indented(lines: Iterable[Line], first: Span, rest: Span | None = None) -> list[Line]:
    return [[rest if number and rest else first, *line] for number, line in enumerate(lines)]


def joined(parts: Iterable[Line | Span | None], separator: str = " · ") -> Line:
    line: Line = []
    for part in filter(None, parts):
        line += [("faint", separator)] if line else []
        line += part if isinstance(part, list) else [part]
    return line


def rule(title: Line, width: int, style: str = "faint", right: Line | None = None) -> Line:
    start: Line = [(style, "── "), *title, ("", " ")] if title else []
    end: Line = [("", " "), *right, (style, " ──")] if right else []
    return spread([*start, (style, "─" * (width - line_width(start) - line_width(end)))], end, width)


def short_path(path: str) -> str:
    home = str(Path.home())
    return "~" + path[len(home) :] if home != "/" and f"{path}/".startswith(f"{home}/") else path


@lru_cache(maxsize=512)
def _encoded(line: tuple[Span, ...], width: int) -> tuple[bytes, list[tuple[str | None, int]]]:
    spans = [(style or None, text.encode()) for style, text in fit(list(line), width) if text]
    return b"".join(text for _, text in spans), [(style, len(text)) for style, text in spans]


def canvas(lines: Sequence[Line], width: int, height: int) -> urwid.TextCanvas:
    encoded = [
        _encoded(tuple(line), width) for line in (*lines[:height], *([] for _ in range(height - len(lines))))
    ]
    texts, styles = [text for text, _ in encoded], [list(runs) for _, runs in encoded]
    return urwid.TextCanvas(texts, styles, maxcol=width, check_width=False)  # type: ignore[arg-type]


class Lines(urwid.Widget):
    """As tall as what it draws. It is asked again at every paint, so it can't be stale."""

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
