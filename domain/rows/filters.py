"""Parses the filter language of the board and of `list`.

A filter is a list of terms, all of which must match. A term is either plain text, or has a prefix that
says what it looks at: `s:` the state, `a:` the agent, `p:` the project, `t:` a tag, `on:` the machine,
`file:` the changed files, `older:` the last activity and `is:` a flag. A `-` before a term turns it round.
"""

import re
from collections.abc import Callable
from datetime import datetime
from fnmatch import fnmatchcase

from ..errors import Code, Refusal
from ..machines import HERE
from ..moments import moment_of
from ..text import one_line
from .badges import has_landed
from .groups import GROUP_OF, PULL_REQUESTS, is_proposed, is_ready
from .row import Row

Filter = Callable[[Row], bool]

_PREFIXED = re.compile(r"(s|a|p|t|on|is|older|file):(?!//)(.*)", re.I | re.S)
# A term ends at a space, unless that is inside double quotes.
_TERM = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
# Three groups have a space in their name. They may be typed as they are shown, without quotes.
_TWO_WORDS = re.compile(r"\b(s:(?:needs|in|pull)) (input|progress|requests)\b", re.I)


def looks_like_filter(text: str) -> bool:
    """True if typed text is one line that starts with a prefixed term, and so is not meant as a task."""
    prefixed = _PREFIXED.match(text.removeprefix("-"))
    if prefixed is None or "\n" in text:
        return False
    return not prefixed[2].startswith(" ")


def parse_filter(text: str) -> Filter:
    words = _TERM.findall(_TWO_WORDS.sub(r"\1\2", text))
    terms = list(map(_signed_term, words))
    return lambda row: all(term(row) for term in terms)


def _signed_term(word: str) -> Filter:
    is_negated = len(word) > 1 and word.startswith("-")
    text = word[is_negated:].replace('"', "").casefold()
    term, prefixed = _parse_term(text), _PREFIXED.fullmatch(text)
    # One that is still being typed hides nothing.
    return (lambda row: not term(row)) if is_negated and not (prefixed and not prefixed[2]) else term


def _parse_term(term: str) -> Filter:
    prefixed = _PREFIXED.fullmatch(term)
    if prefixed is None:
        return _text_term(term)
    prefix, value = prefixed.groups()
    if not value:
        return lambda _: True
    match prefix:
        case "s":
            return _state_term(value)
        case "a":
            return lambda row: (row.agent or "").casefold().startswith(value)
        case "p":
            return lambda row: value in (row.project if "/" in value else project_name(row)).casefold()
        case "t":
            return lambda row: value in map(str.casefold, row.tags)
        case "on":
            return lambda row: (row.machine or HERE).casefold() == value
        case "file":
            return _file_term(value.removeprefix("./").rstrip("/"))
        case "older":
            moment = moment_of(value, datetime.now(), "older:")
            return lambda row: datetime.fromisoformat(row.updated_at).timestamp() < moment
        case _:
            return _flag_term(value)


def _text_term(text: str) -> Filter:
    """Matches the rows that have the text in their name, summary, directory, branch or references."""
    # A search for the ticket "#12" must not find "#123".
    is_ticket = re.fullmatch(r"#\d+", text)
    pattern = re.compile(re.escape(text) + (r"(?!\d)" if is_ticket else ""))

    def matches(row: Row) -> bool:
        branches = (each.branch for each in (row.worktree, row.published) if each)
        searched = "\n".join((row.name, row.summary, row.cwd, *branches, *row.refs))
        return bool(pattern.search(searched.casefold()))

    return matches


def _file_term(path: str) -> Filter:
    """Matches the rows that have changed a file with this path, name or glob, or in this folder."""

    def is_wanted(changed: str) -> bool:
        return (
            f"/{path}/" in f"/{changed}/" or fnmatchcase(changed, path) or fnmatchcase(changed, f"*/{path}")
        )

    return lambda row: any(
        is_wanted(each.path.casefold()) for each in (row.changes.paths if row.changes else ())
    )


def _has_conflict(row: Row) -> bool:
    return bool(row.conflicts) or any(
        each and each.status == "conflict" for each in (row.landing, row.forecast)
    )


_FLAGS: dict[str, Filter] = {
    "ready": is_ready,
    "unread": lambda row: row.unread,
    "pinned": lambda row: row.pinned,
    "archived": lambda row: row.archived,
    "landed": has_landed,
    "pushed": lambda row: row.pushed,
    "conflict": _has_conflict,
}


def _flag_term(value: str) -> Filter:
    """The start of a name is enough, and so is the row's own word, `conflicts`."""
    if found := next((term for name, term in _FLAGS.items() if f"{name}s".startswith(value)), None):
        return found
    known = ", ".join(f"is:{name}" for name in _FLAGS)
    raise Refusal(f"Unknown filter “is:{one_line(value)}”. Use one of {known}.", Code.INVALID)


def _state_term(value: str) -> Filter:
    """Matches any of the states or groups in a comma-separated list. The start of a name is enough."""
    beginnings = tuple(_without_separators(name) for name in value.split(",") if name)

    def is_wanted(name: str) -> bool:
        return _without_separators(name).startswith(beginnings)

    states = {state for state, group in GROUP_OF.items() if is_wanted(state) or is_wanted(group)}
    wants_pinned = is_wanted("pinned")
    wants_proposed = is_wanted(PULL_REQUESTS)
    if not (states or wants_pinned or wants_proposed):
        raise Refusal(f"Unknown state “{one_line(value)}”. Use one of {', '.join(GROUP_OF)}.", Code.INVALID)
    return lambda row: (
        row.state in states or (wants_pinned and row.pinned) or (wants_proposed and is_proposed(row))
    )


def _without_separators(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def project_name(row: Row) -> str:
    return row.project.rsplit("/", 1)[-1] or "/"
