"""Markdown as styled lines. Its libraries are slow to load, so the list of sessions does not import it.

Formatting never costs the reader any text. Whatever can't be formatted whole, because it is nested too
deeply, is too wide or takes too long to parse, is shown as it was written.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from .cpu_budget import CpuBudget
from .highlighting import HIGHLIGHT_SECONDS, highlight, lexer_for_language
from .lines import Line, Span, clipped, fit, indented, joined, line_width, paragraph, wrap

# The parser drops whatever is nested deeper than this. Each level of a list counts twice.
_DEEPEST = 64
_PARSE_SECONDS = 0.4
# Indenting stops where it would leave the text fewer columns than this.
_NARROWEST_TEXT = 8
_NARROWEST_COLUMN = 3
_COLUMN_GAP = " │ "
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_INLINE_STYLES = {"strong": "bold", "em": "italic", "link": "link", "s": "dim"}

_parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST})
_parser.enable(["table", "strikethrough"])
# Definitions of links stay as text. Parsed, an unused one would vanish, and a long one could be
# repeated thousands of times.
_parser.disable("reference")


class _DoesNotFit(Exception):
    """Formatting this block would hide some of its text."""


def render(text: str, width: int) -> list[Line]:
    """Lays out Markdown of any size or shape. The result is cached, so callers must not change it."""
    return _render(clipped(text), width)


@lru_cache(maxsize=64)
def _render(text: str, width: int) -> list[Line]:
    tokens = CpuBudget(_PARSE_SECONDS).attempt(lambda: _parser.parse(text))
    if tokens is None or _depth(tokens) >= _DEEPEST:
        return paragraph("", text, width)
    return _Layout(text).document(SyntaxTreeNode(tokens), width)


def restyled(lines: list[Line], styles: Mapping[str, str]) -> list[Line]:
    """Returns the lines with each style that is a key of `styles` replaced by its value."""
    return [[(styles.get(style, style), text) for style, text in line] for line in lines]


def _depth(tokens: Sequence[Token]) -> int:
    """Returns how deep a tree these tokens would make."""
    level = deepest = 0
    for token in tokens:
        level += token.nesting
        deepest = max(deepest, level + _depth(token.children or ()))
    return deepest


class _Layout:
    """Turns the blocks of one text into lines."""

    def __init__(self, text: str) -> None:
        self._source_lines = re.split(r"\r\n?|\n", text)
        self._highlighting = CpuBudget(HIGHLIGHT_SECONDS)

    def document(self, root: SyntaxTreeNode, width: int) -> list[Line]:
        lines: list[Line] = []
        for node in root.children:
            if lines:
                lines.append([])
            try:
                lines += self._block(node, width)
            except _DoesNotFit:
                lines += wrap([("", "\n".join(self._source_of(node)).rstrip())], width)
        return lines

    def _source_of(self, node: SyntaxTreeNode) -> list[str]:
        start, end = node.map or (0, 0)
        return self._source_lines[start:end]

    def _block(self, node: SyntaxTreeNode, width: int) -> list[Line]:
        match node.type:
            case "fence" | "code_block":
                return self._code(node, width)
            case "blockquote":
                quoted = restyled(self._nested(node, width - 2), {"": "quote"})
                return indented(quoted or [[]], ("faint", "│ "))
            case "bullet_list" | "ordered_list":
                return self._list(node, width)
            case "table":
                return self._table(node, width)
            case "hr":
                return [[("faint", "─" * min(width, 40))]]
        return wrap(_inline(node, "heading" if node.type == "heading" else ""), width)

    def _nested(self, parent: SyntaxTreeNode, width: int) -> list[Line]:
        """Lays out the blocks inside a quote or a list item."""
        if width < _NARROWEST_TEXT:
            raise _DoesNotFit
        # The parser marks the paragraphs of a list without blank lines as hidden.
        tight = any(child.type == "paragraph" and child.hidden for child in parent.children)
        lines: list[Line] = []
        for node in parent.children:
            if lines and not tight:
                lines.append([])
            lines += self._block(node, width)
        return lines

    def _list(self, node: SyntaxTreeNode, width: int) -> list[Line]:
        lines: list[Line] = []
        for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
            mark = "• " if node.type == "bullet_list" else f"{number}. "
            body = self._nested(item, width - len(mark)) or [[]]
            lines += indented(body, ("bullet", mark), ("", " " * len(mark)))
        return lines

    def _code(self, node: SyntaxTreeNode, width: int) -> list[Line]:
        language, _, caption = node.info.strip().partition(" ")
        code = highlight(
            node.content.rstrip("\n"), lexer_for_language(language), "code_block", self._highlighting
        )
        lines = wrap([("faint", caption)], width) if caption else []
        for code_line in wrap(code, 1_000_000):
            lines += indented(wrap(code_line, width - 2), ("", "  "), ("faint", "↪ "))
        return lines

    def _table(self, node: SyntaxTreeNode, width: int) -> list[Line]:
        rows = [row for section in node.children for row in section.children]
        headings = rows[0].children
        room = width - len(_COLUMN_GAP) * (len(headings) - 1)
        # The parser drops the cells of a row that has more of them than the heading.
        has_surplus_cells = any(_count_cells(line) > len(headings) for line in self._source_of(node))
        if has_surplus_cells or room < len(headings):
            raise _DoesNotFit
        cells = [
            [list(_inline(cell, "bold" if cell.type == "th" else "")) for cell in row.children]
            for row in rows
        ]
        widths = _column_widths(cells, room)
        right_aligned = ["right" in str(heading.attrs.get("style")) for heading in headings]
        lines = _table_row(cells[0], widths, right_aligned)
        lines.append([("faint", "─┼─".join("─" * size for size in widths))])
        for row in cells[1:]:
            lines += _table_row(row, widths, right_aligned)
        return lines


def _count_cells(source_line: str) -> int:
    return len(_CELL_BORDER.split(source_line.lstrip("> \t").strip().removeprefix("|").removesuffix("|")))


def _column_widths(cells: list[list[Line]], room: int) -> list[int]:
    """Gives each column the width of its widest cell, then narrows the widest until all fit."""
    widths = [min(max(map(line_width, column)), room) for column in zip(*cells, strict=True)]
    while sum(widths) > room:
        if max(widths) <= _NARROWEST_COLUMN:
            raise _DoesNotFit
        widths[widths.index(max(widths))] -= 1
    return widths


def _table_row(cells: list[Line], widths: list[int], right_aligned: list[bool]) -> list[Line]:
    wrapped = list(map(wrap, cells, widths))
    lines = []
    for depth in range(max(map(len, wrapped))):
        parts = (
            fit(cell[depth] if depth < len(cell) else [], size, right=right)
            for cell, size, right in zip(wrapped, widths, right_aligned, strict=True)
        )
        lines.append(joined(parts, _COLUMN_GAP))
    return lines


def _inline(node: SyntaxTreeNode, style: str) -> Iterator[Span]:
    for child in node.children:
        if child.type in ("softbreak", "hardbreak"):
            yield "", "\n"
        elif child.type in ("link", "image"):
            yield from _link(child, _INLINE_STYLES.get(child.type, style))
        elif child.children:
            yield from _inline(child, _INLINE_STYLES.get(child.type, style))
        elif child.token:
            yield "code" if child.type == "code_inline" else style, child.content


def _link(node: SyntaxTreeNode, style: str) -> Iterator[Span]:
    """Yields a link's or an image's text, then its address and title where they say something more."""
    label = list(_inline(node, style))
    yield from label
    label_text = "".join(text for _, text in label)
    for name in ("href", "src", "title"):
        value = node.attrs.get(name)
        if value and value != label_text:
            yield "dim", f" ({value})"
