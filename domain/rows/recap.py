"""Sums up what has happened to the sessions since some time, for a person who has been away."""

from collections.abc import Collection, Iterable, Iterator

from ..session.record import Session
from ..session.state import State
from .groups import is_ready
from .row import Row, iso

# What can have become of a session, in the order in which a person is told.
OUTCOMES = ("ready", "asking", "failed", "turned_back", "landed", "finished")


def outcome_counts(rows: Iterable[Row], since: float) -> dict[str, int]:
    counts, since_iso = dict.fromkeys(OUTCOMES, 0), iso(since)
    for row in rows:
        if (
            row.updated_at >= since_iso
            and not (row.archived or row.serves_parent)
            and (outcome := _outcome_of(row))
        ):
            counts[outcome] += 1
    return counts


def _outcome_of(row: Row) -> str | None:
    landing = row.landing.status if row.landing else None
    if row.state is State.NEEDS_INPUT:
        return "asking"
    if row.state is State.FAILED:
        return "failed"
    if row.state not in (State.IDLE, State.COMPLETED):
        return None
    if landing in ("conflict", "failed"):
        return "turned_back"
    if is_ready(row):
        return "ready"
    return "landed" if landing == "landed" else "finished"


def seconds_limited(sessions: Collection[Session], since: float, now: float) -> float:
    """Returns for how long at least one session has been waiting for its provider."""
    total, counted_to = 0.0, since
    for began, ended in sorted(_waits(sessions, now)):
        total += max(ended - max(began, counted_to), 0)
        counted_to = max(counted_to, ended)
    return total


def _waits(sessions: Iterable[Session], now: float) -> Iterator[tuple[float, float]]:
    for session in sessions:
        yield from session.models.waits
        if session.run and session.run.provider.is_held and session.state is State.QUEUED:
            yield session.run.seen_at, now
