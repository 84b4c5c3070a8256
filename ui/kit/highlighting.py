"""Syntax colours for code. Pygments is slow to load, so the list of sessions does not import this file."""

from functools import cache, lru_cache
from typing import Any

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name

from .cpu_budget import CpuBudget
from .lines import Span

_TOKEN_STYLES: tuple[tuple[Any, str], ...] = (
    (token.Comment, "comment"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.String, "string"),
    (token.Number, "number"),
    (token.Name.Function, "function"),
    (token.Name.Class, "type"),
    (token.Name.Tag, "keyword"),
    (token.Name.Builtin, "type"),
    (token.Generic.Inserted, "good"),
    (token.Generic.Deleted, "bad"),
)
# This is enough for about a thousand lines of ordinary code.
HIGHLIGHT_SECONDS = 0.3


@cache
def _known_languages() -> frozenset[str]:
    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


def lexer_for_language(name: str) -> Lexer | None:
    # Asked for a name that it lacks, Pygments would search every installed package for a plug-in.
    if name.lower() not in _known_languages():
        return None
    return get_lexer_by_name(name, stripnl=False, ensurenl=False)


@lru_cache(maxsize=256)
def lexer_for_file(path: str) -> Lexer | None:
    # Pygments' own look-up by file name takes a tenth of a second, as it too searches for plug-ins.
    name = path.rpartition("/")[2]
    by_pattern = _languages_by_pattern()
    languages = by_pattern.get(name) or by_pattern.get(f"*.{name.rpartition('.')[2]}" if "." in name else "")
    lexers = filter(None, map(lexer_for_language, languages or ()))
    return max(lexers, key=lambda lexer: lexer.priority, default=None)


@cache
def _languages_by_pattern() -> dict[str, list[str]]:
    """Returns the languages of each pattern of file names, such as "*.py" or "Makefile"."""
    found: dict[str, list[str]] = {}
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        for pattern in patterns:
            found.setdefault(pattern, []).extend(aliases[:1])
    return found


def highlight(
    code: str, lexer: Lexer | None, plain_style: str, budget: CpuBudget | None = None
) -> list[Span]:
    """Returns the code in colours, or all in `plain_style` if there is no lexer or it takes too long."""
    plain = [(plain_style, code)]
    if lexer is None:
        return plain
    budget = budget or CpuBudget(HIGHLIGHT_SECONDS)
    tokens = budget.attempt(lambda: list(lexer.get_tokens(code)))
    return plain if tokens is None else [(_style_of(kind), text) for kind, text in tokens]


@cache
def _style_of(kind: Any) -> str:
    return next((style for family, style in _TOKEN_STYLES if kind in family), "")
