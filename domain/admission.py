"""Which waiting runs may go, and which idle workers must."""

from collections.abc import Collection

from .policy import WARM_WORKERS, Settings
from .session import Session, State


def verdicts(active: Collection[Session], settings: Settings) -> dict[str, str | None]:
    """For each queued session, what it waits for; None lets it run. The oldest goes first."""
    running = sum(session.state is State.WORKING for session in active)
    queued = [(s.run.queued_at, s.id) for s in active if s.run and s.state is State.QUEUED]
    result: dict[str, str | None] = {}
    for _, session_id in sorted(queued):
        if running >= settings.max_running:
            result[session_id] = f"Waiting for a free slot (max_running is {settings.max_running})"
        else:
            result[session_id] = None
            running += 1
    return result


def surplus_workers(active: Collection[Session]) -> list[str]:
    warm = [session for session in active if session.worker and not session.run and not session.ending]
    warm.sort(key=lambda session: session.updated_at, reverse=True)
    return [session.id for session in warm[WARM_WORKERS:]]
