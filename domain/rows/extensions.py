"""Words what a row says of the session's extensions: its `background`, its `notices` and their flags."""

from ..session.record import Session
from ..session.state import State
from ..text import plural
from .row import AGENT, ERROR, SERVER, WAKE_UP, WARNING

_PREFIXES = {"info": "", "warning": WARNING, "screen": WARNING, "error": ERROR}
_FLAGS = {"error": "extension error", "screen": "no UI"}


def background_of(session: Session) -> tuple[str, ...]:
    background = session.background
    is_held_back = background.waking and session.state is State.QUEUED
    return (
        *(AGENT + name for name in background.agents),
        *(SERVER + name for name in background.servers),
        *([f"{WAKE_UP}waiting to start"] if is_held_back else []),
    )


def notices_of(session: Session) -> tuple[str, ...]:
    return tuple(_PREFIXES[notice.level] + notice.text for notice in session.notices)


def extension_flags(session: Session) -> tuple[str, ...]:
    """Returns the flags for the notices of the latest run, and for servers."""
    levels = {notice.level for notice in session.notices if notice.run == session.run_number}
    flags = tuple(flag for level, flag in _FLAGS.items() if level in levels)
    return (*flags, "server running") if session.background.servers else flags


def waiting_for_agents(session: Session) -> str | None:
    """Returns the row's line if the run is only waiting for background agents."""
    agents = session.background.agents
    if not agents or (session.worker and session.worker.busy):
        return None
    return f"Waiting for {plural(len(agents), 'background agent')}: {', '.join(agents)}"
