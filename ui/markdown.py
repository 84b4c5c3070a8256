"""Markdown and code as styled lines. Imported late: its libraries are slow to load."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

from .lines import Line, Span, fit, indented, joined, line_width, wrap

_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_INLINE = {"strong": "bold", "em": "italic", "link": "link", "s": "dim"}
_TOKENS: tuple[tuple[Any, str], ...] = (
    (token.Comment, "dim"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.String, "good"),
    (token.Number, "warn"),
    (token.Name.Function, "accent"),
    (token.Name.Class, "accent"),
    (token.Name.Tag, "accent"),
    (token.Name.Builtin, "code"),
    (token.Generic.Inserted, "good"),
    (token.Generic.Deleted, "bad"),
)
_LONGEST_HIGHLIGHT = 50_000


@lru_cache(maxsize=64)
def render(text: str, width: int) -> list[Line]:
    return _blocks(SyntaxTreeNode(_parser.parse(text)), width)


@cache
def lexer_for(name: str, *, file: bool = False) -> Lexer | None:
    try:
        return (get_lexer_for_filename if file else get_lexer_by_name)(name, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None


def highlight(code: str, lexer: Lexer | None, plain: str = "") -> list[Span]:
    if lexer is None or len(code) > _LONGEST_HIGHLIGHT:
        return [(plain, code)]
    return [
        (next((style for kind, style in _TOKENS if found in kind), ""), text)
        for found, text in lexer.get_tokens(code)
    ]


def _blocks(parent: SyntaxTreeNode, width: int) -> list[Line]:
    lines: list[Line] = []
    for node in parent.children:
        tight = (
            parent.type == "list_item"
            and parent.children[0].type == "paragraph"
            and parent.children[0].hidden
        )
        lines += [[]] if lines and not tight else []
        lines += _block(node, width)
    return lines


def _block(node: SyntaxTreeNode, width: int) -> list[Line]:
    match node.type:
        case "fence" | "code_block":
            language = node.info.split()[0] if node.info.strip() else ""
            code = highlight(node.content.rstrip("\n"), lexer_for(language) if language else None, "code")
            rows = wrap(code, 1_000_000)
            return [
                line for row in rows for line in indented(wrap(row, width - 2), ("", "  "), ("faint", "↪ "))
            ]
        case "blockquote":
            return indented(_blocks(node, width - 2), ("faint", "│ "))
        case "bullet_list" | "ordered_list":
            lines = []
            for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                mark = "• " if node.type == "bullet_list" else f"{number}. "
                lines += indented(
                    _blocks(item, width - len(mark)) or [[]], ("accent", mark), ("", " " * len(mark))
                )
            return lines
        case "table":
            return _table(node, width)
        case "hr":
            return [[("faint", "─" * min(width, 40))]]
    return wrap(_inline(node, "title" if node.type == "heading" else ""), width)


def _inline(node: SyntaxTreeNode, style: str) -> Iterator[Span]:
    for child in node.children:
        if child.type in ("softbreak", "hardbreak"):
            yield "", "\n"
        elif child.children:
            yield from _inline(child, _INLINE.get(child.type, style))
            if (target := child.attrs.get("href")) and target != child.children[0].content:
                yield "dim", f" ({target})"
        elif child.token:
            yield "code" if child.type == "code_inline" else style, child.content


def _table(node: SyntaxTreeNode, width: int) -> list[Line]:
    rows = [
        [list(_inline(cell, "bold" if cell.type == "th" else "")) for cell in row.children]
        for section in node.children
        for row in section.children
    ]
    rights = ["right" in str(cell.attrs.get("style")) for cell in node.children[0].children[0].children]
    widths = [min(max(map(line_width, column)), width) for column in zip(*rows, strict=True)]
    while sum(widths) + 3 * (len(widths) - 1) > width and max(widths) > 3:
        widths[widths.index(max(widths))] -= 1
    lines: list[Line] = []
    for row in rows:
        cells = list(map(wrap, row, widths))
        for depth in range(max(map(len, cells))):
            parts = (
                fit(cell[depth] if depth < len(cell) else [], size, right=right)
                for cell, size, right in zip(cells, widths, rights, strict=True)
            )
            lines.append(joined(parts, " │ "))
        if row is rows[0]:
            lines.append([("faint", "─┼─".join("─" * size for size in widths))])
    return lines
