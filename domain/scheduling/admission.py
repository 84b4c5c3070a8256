"""Which waiting runs may go, and which idle workers must."""

from collections import Counter
from collections.abc import Collection, Mapping

from ..policy import WARM_WORKERS, Settings
from ..session.record import Session
from ..session.state import State
from .chains import obstacle


def verdicts(
    active: Collection[Session],
    sessions: Mapping[str, Session],
    reserved: Mapping[str, str],
    settings: Settings,
) -> dict[str, str | None]:
    """For each queued session, what it waits for; None lets it run. The oldest goes first.

    `reserved` has the checkouts and session files that are in use outside any run, each with the reason.
    """
    running = sum(session.holds_slot for session in active)
    siblings = Counter(
        s.family.lineage.batch for s in active if s.family.lineage and s.state is State.WORKING
    )
    writers = {s.work.checkout: s for s in active if s.state is not State.QUEUED and s.is_writing}
    # One that was interrupted comes first: the checkout holds its half-done work.
    queued = sorted(
        (not s.is_writing, s.run.queued_at, s.id, s) for s in active if s.run and s.state is State.QUEUED
    )
    result: dict[str, str | None] = {}
    for *_, session in queued:
        writes = session.writer and session.work.checkout is not None
        reason = obstacle(session, sessions) or _before_first_commit(session, sessions)
        if not reason and writes and (other := writers.get(session.work.checkout)):
            reason = f"Waiting for {other.id} ({other.name}), which is writing in the same checkout"
        reason = (
            reason or reserved.get(session.work.checkout or "") or reserved.get(session.conversation.file)
        )
        batch = session.family.lineage.batch if session.family.lineage else None
        if (
            not reason
            and session.family.lineage
            and batch
            and siblings[batch] >= session.family.lineage.concurrency
        ):
            reason = (
                f"Waiting for a sibling (its delegation runs {session.family.lineage.concurrency} at a time)"
            )
        if not reason and running >= settings.max_running and _needs_slot(session):
            reason = f"Waiting for a free slot (max_running is {settings.max_running})"
        result[session.id] = reason
        running += reason is None
        siblings[batch] += reason is None
        if writes and (reason is None or session.is_writing):
            writers.setdefault(session.work.checkout, session)
    return result


def _needs_slot(session: Session) -> bool:
    """A fork with no prompt only has its worktree made."""
    return bool(
        session.launch.shell
        or session.conversation.outbox
        or session.conversation.dialogs
        or (session.run and session.run.begun)
    )


def _before_first_commit(session: Session, sessions: Mapping[str, Session]) -> str | None:
    for other in sessions.values() if session.work.waits_for_checkout else ():
        if (
            other.work.checkout == session.work.checkout
            and other.holds_checkout
            and other.created_at < session.created_at
            and other.id != session.family.succeeds
        ):
            return f"The repo had no commit to make a worktree from: waiting until {other.id} is marked done"
    return None


def surplus_workers(active: Collection[Session]) -> list[str]:
    warm = [
        session
        for session in active
        if session.worker and not session.run and not session.ending and not session.terminal.attached
    ]
    warm.sort(key=lambda session: session.updated_at, reverse=True)
    return [session.id for session in warm[WARM_WORKERS:]]
