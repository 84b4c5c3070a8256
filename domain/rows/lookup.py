"""Finds the one session that a person means by an id or a name."""

from collections.abc import Mapping

from ..errors import Code, Refusal
from ..session.record import Session
from ..text import one_line


def find(sessions: Mapping[str, Session], wanted: str) -> Session:
    """Looks by id, then by name, then by the start of an id. Deleted sessions yield to the others."""
    if wanted in sessions:
        return sessions[wanted]
    named = [session for session in sessions.values() if session.name == wanted]
    found = named or [session for session in sessions.values() if wanted and session.id.startswith(wanted)]
    found = [session for session in found if not session.archived] or found
    if len(found) == 1:
        return found[0]
    if not found:
        raise Refusal(
            f"No session matches “{one_line(wanted, 60)}”. See `agent-board list --all`.", Code.NOT_FOUND
        )
    ids = ", ".join(session.id for session in found[:5]) + (", …" if len(found) > 5 else "")
    raise Refusal(
        f"“{one_line(wanted, 60)}” is ambiguous: it matches {ids}. Use one of those ids.",
        Code.AMBIGUOUS,
        matches=[session.id for session in found],
    )
