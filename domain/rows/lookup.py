"""Finds the one session that a person means by an id or a name."""

from collections.abc import Mapping
from typing import TypeVar

from ..errors import Code, Refusal
from ..session.record import Session
from ..text import one_line
from .row import Row

_MOST_LISTED = 5


_Found = TypeVar("_Found", Session, Row)


def find(sessions: Mapping[str, _Found], wanted: str) -> _Found:
    """Returns the session with this id, or else this name, or else an id that starts this way.

    Among several matches, deleted sessions yield to the others. Refuses unless exactly one is left.
    """
    if wanted in sessions:
        return sessions[wanted]
    matches = [session for session in sessions.values() if session.name == wanted]
    if wanted and not matches:
        matches = [session for session in sessions.values() if session.id.startswith(wanted)]
    matches = [session for session in matches if not session.archived] or matches
    if len(matches) == 1:
        return matches[0]

    quoted = f"“{one_line(wanted, 60)}”"
    if not matches:
        raise Refusal(f"No session matches {quoted}. See `agent-board list --all`.", Code.NOT_FOUND)
    ids = [session.id for session in matches]
    listed = ", ".join(ids[:_MOST_LISTED]) + (", …" if len(ids) > _MOST_LISTED else "")
    raise Refusal(
        f"{quoted} is ambiguous: it matches {listed}. Use one of those ids.", Code.AMBIGUOUS, matches=ids
    )
