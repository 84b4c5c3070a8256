"""The filter language of the board and of `list`. Every term must match."""

import re
from collections.abc import Callable

from ..errors import Code, Refusal
from ..text import one_line
from .groups import GROUP_OF
from .row import Row

Filter = Callable[[Row], bool]

_PREFIXED = re.compile(r"(s|a|p|t|is):(.*)", re.I | re.S)
_TERM = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
# Group names with a space, typed as they are shown.
_TWO_WORDS = re.compile(r"\b(s:(?:needs|in)) (input|progress)\b", re.I)


def looks_like_filter(text: str) -> bool:
    return bool((found := _PREFIXED.match(text)) and not found[2].startswith(" ") and "\n" not in text)


def parse_filter(text: str) -> Filter:
    terms = [_term(term.replace('"', "").casefold()) for term in _TERM.findall(_TWO_WORDS.sub(r"\1\2", text))]
    return lambda row: all(term(row) for term in terms)


def _term(term: str) -> Filter:
    prefixed = _PREFIXED.fullmatch(term)
    if prefixed is None:
        # "#12" is not "#123".
        pattern = re.compile(re.escape(term) + (r"(?!\d)" if re.fullmatch(r"#\d+", term) else ""))
        return lambda row: bool(
            pattern.search("\n".join((row.name, row.summary, row.cwd, *row.refs)).casefold())
        )
    kind, value = prefixed.groups()
    if not value:
        return lambda _: True
    match kind:
        case "s":
            return _state_term(value)
        case "a":
            return lambda row: (row.agent or "").casefold().startswith(value)
        case "p":
            return lambda row: value in (row.project if "/" in value else project_name(row)).casefold()
        case "t":
            return lambda row: value in map(str.casefold, row.tags)
    flags = [flag for flag in ("unread", "pinned", "archived") if flag.startswith(value)]
    if not flags:
        raise Refusal(
            f"Unknown filter “is:{one_line(value)}”. Use is:unread, is:pinned or is:archived.", Code.INVALID
        )
    return lambda row: bool(getattr(row, flags[0]))


def _state_term(value: str) -> Filter:
    wanted = [_squeezed(each) for each in value.split(",") if each]
    states = {
        state
        for state, group in GROUP_OF.items()
        if any(_squeezed(name).startswith(each) for name in (state, group) for each in wanted)
    }
    pinned = any("pinned".startswith(each) for each in wanted)
    if not states and not pinned:
        raise Refusal(f"Unknown state “{one_line(value)}”. Use one of {', '.join(GROUP_OF)}.", Code.INVALID)
    return lambda row: row.state in states or (pinned and row.pinned)


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def project_name(row: Row) -> str:
    return row.project.rsplit("/", 1)[-1] or "/"
