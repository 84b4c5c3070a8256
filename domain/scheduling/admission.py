"""Decides which queued runs may start, and which idle Pi processes must end."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import partial

from attrs import frozen

from ..policy import WARM_WORKERS, Settings
from ..session.budget import wait_for_plans_budget
from ..session.parts.run import Wait
from ..session.provider_waits import Admission
from ..session.record import Session
from ..session.state import State
from .chains import obstacle
from .provider_limits import RouteFinder


@frozen
class MachineLoad:
    """How the machine stands. While memory is short, work starts only if nothing else is running."""

    is_short: bool = False
    # How many checks and set-ups are running, some of which belong to no run.
    checks: int = 0
    # Why nothing may run on it at all.
    held: Wait | None = None


def verdicts(
    active: Collection[Session],
    sessions: Mapping[str, Session],
    reserved: Mapping[str, Wait],
    settings: Settings,
    routes: RouteFinder,
    out_of_budget: Callable[[Session], Wait | None],
    memory: MachineLoad,
    machines: Mapping[str, str],
) -> dict[str, Admission]:
    """Returns whether each queued session may run, or what it waits for, by its id.

    `reserved` has the checkouts and session files that are in use outside any run, each with the wait.
    While the daily budget is spent, `out_of_budget` says so. `machines` says why each is away that is.
    """
    queue = _queue(active)
    capacity = partial(_Capacity, active, reserved, settings, out_of_budget, memory)
    found, able_to_start = _go_through(queue, capacity(), sessions, routes, machines)
    if routes.due:
        # Only now is it known which of those that a limit holds up would have no other wait to wait.
        routes.choose_probes(able_to_start)
        found, _ = _go_through(queue, capacity(), sessions, routes, machines)
    return found


def _go_through(
    queue: list[Session],
    capacity: "_Capacity",
    sessions: Mapping[str, Session],
    routes: RouteFinder,
    machines: Mapping[str, str],
) -> tuple[dict[str, Admission], list[Session]]:
    """Returns the verdicts, and the sessions that nothing but a provider's limit would keep from starting."""
    found, able_to_start = {}, []
    for session in queue:
        wait = (
            obstacle(session, sessions)
            or wait_for_plans_budget(session, sessions)
            or _wait_for_machine(session, machines)
            or _wait_for_first_commit(session, sessions)
            or (Wait("check", "Waiting for its check") if session.work.check_asked else None)
        )
        route = None if wait else routes.route(session)
        wait = wait or capacity.shortage_for(session)
        if wait is None:
            able_to_start.append(session)
        if route and route.model is None:
            if wait and routes.lacks_probe(route):
                # The provider is no longer what it waits for, so the time must not count against it.
                route = None
            else:
                wait = routes.wait_for(route)
        capacity.count(session, starts=wait is None)
        found[session.id] = Admission(wait, route)
    return found, able_to_start


def _queue(active: Collection[Session]) -> list[Session]:
    """Returns the queued sessions, oldest first.

    A writer that was interrupted comes before the others, as its checkout holds its half-done work.
    """
    ranked = sorted(
        (not session.is_writing, session.run.queued_at, session.id, session)
        for session in active
        if session.run and session.state is State.QUEUED
    )
    return [session for *_, session in ranked]


class _Capacity:
    """Keeps count of the slots and checkouts in use, while the queue is gone through from its front."""

    def __init__(
        self,
        active: Collection[Session],
        reserved: Mapping[str, Wait],
        settings: Settings,
        out_of_budget: Callable[[Session], Wait | None],
        memory: MachineLoad,
    ) -> None:
        self._memory = memory
        self._reserved = reserved
        self._out_of_budget = out_of_budget
        self._max_running = settings.max_running
        self._running = sum(session.holds_slot for session in active)
        self._running_by_delegation = Counter(
            session.family.lineage.delegation_id
            for session in active
            if session.family.lineage and session.state is State.WORKING and not _awaits_answer(session)
        )
        self._writer_by_checkout = {
            session.work.checkout: session
            for session in active
            if session.state is not State.QUEUED and session.is_writing
        }

    def shortage_for(self, session: Session) -> Wait | None:
        """Says what the session needs that is in use, or returns None if all of it is free."""
        checkout, lineage = session.work.checkout, session.family.lineage
        writer = self._writer_by_checkout.get(checkout)
        if writer and _writes_in_checkout(session):
            text = f"Waiting for {writer.id} ({writer.name}), which is writing in the same checkout"
            return Wait("session", text, writer.id)
        reservation = self._reserved.get(checkout or "") or self._reserved.get(session.conversation.file)
        if reservation:
            return reservation
        if _would_begin_to_spend(session) and (for_budget := self._out_of_budget(session)):
            return for_budget
        if self._memory.held:
            return self._memory.held
        if (
            lineage
            and lineage.delegation_id
            and self._running_by_delegation[lineage.delegation_id] >= lineage.concurrency
        ):
            return Wait(
                "slot", f"Waiting for a sibling (its delegation runs {lineage.concurrency} at a time)"
            )
        if self._running >= self._max_running and _needs_slot(session):
            return Wait("slot", f"Waiting for a free slot (max_running is {self._max_running})")
        if self._memory.is_short and (self._running or self._memory.checks) and _needs_slot(session):
            return Wait("memory", "Waiting for memory, which is short")
        return None

    def count(self, session: Session, *, starts: bool) -> None:
        """Records what a queued session takes. An interrupted writer keeps its checkout even as it waits."""
        if starts:
            self._running += 1
            if lineage := session.family.lineage:
                self._running_by_delegation[lineage.delegation_id] += 1
        if _writes_in_checkout(session) and (starts or session.is_writing):
            self._writer_by_checkout.setdefault(session.work.checkout, session)


def _awaits_answer(session: Session) -> bool:
    """True if it has asked a member a question. That may be a sibling, which needs its turn to answer."""
    return bool(session.worker and session.worker.asking)


def _writes_in_checkout(session: Session) -> bool:
    return session.writer and session.work.checkout is not None


def _would_begin_to_spend(session: Session) -> bool:
    """True for a run that has yet to ask its model for the first time. One that has is let finish."""
    would_ask = session.conversation.outbox or session.background.waking
    return bool(would_ask and session.run and not session.run.begun)


def _needs_slot(session: Session) -> bool:
    """True if the session has something to run. A fork with no prompt only has its worktree made."""
    conversation = session.conversation
    has_begun = (session.run and session.run.begun) or session.background.waking
    return bool(session.launch.shell or conversation.outbox or conversation.dialogs or has_begun)


def _wait_for_machine(session: Session, away: Mapping[str, str]) -> Wait | None:
    if (name := session.journey.place) is None:
        return None
    return Wait(
        "machine", f"Waiting for {name}: {away[name]}" if name in away else f"On its way to {name}", name
    )


def _wait_for_first_commit(session: Session, sessions: Mapping[str, Session]) -> Wait | None:
    """Says whom a session waits for if it could get no worktree, because its repository had no commit."""
    if not session.work.waits_for_checkout:
        return None
    for other in sessions.values():
        holds_it = other.work.checkout == session.work.checkout and other.holds_checkout
        if holds_it and other.created_at < session.created_at and other.id != session.family.succeeds:
            text = f"The repo had no commit to make a worktree from: waiting until {other.id} is marked done"
            return Wait("session", text, other.id)
    return None


def surplus_workers(active: Collection[Session], memory: MachineLoad) -> list[str]:
    """Returns the ids of the sessions whose idle Pi must end. A few are kept warm, if there is room."""
    warm = [session for session in active if session.has_unused_pi and not session.ending]
    warm.sort(key=lambda session: session.updated_at, reverse=True)
    return [session.id for session in warm[0 if memory.is_short else WARM_WORKERS :]]
