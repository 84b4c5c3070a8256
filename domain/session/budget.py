"""Holds a session to its --budget, which covers all that it causes to be spent.

That is its conversation, its summaries, what extensions record, and the same for its children and reviewers.
The count starts afresh only when it is told to go on. A run that a child's result or an extension starts
spends from the same budget, or a session that delegates in the background would have no bound.

A plan's budget is one total for its whole life. What spends from that waits for more, instead of failing.
actors/roster/budgets.py tells a parent what its children have cost, and stops them once it is over.
"""

from collections.abc import Iterator, Mapping

from attrs import evolve, frozen

from ..text import one_line
from .effects import Pause
from .inputs import Event, Input, Stored, handles
from .parts.budget import Cost
from .parts.run import Run, Wait
from .parts.usage import Usage
from .record import Session
from .state import State
from .transition import Transition


def count(session: Session, usage: Usage, model: str | None) -> None:
    is_unpriced = not usage.cost and usage.input + usage.output > 0
    _add(session, Cost(usage.cost, (model,) if model and is_unpriced else ()))


@frozen
class SubagentSeen(Event):
    """An extension has started an agent of its own."""


@handles(Stored.SOON)
def subagent_seen(transition: Transition, _: SubagentSeen) -> None:
    _add(transition.session, Cost(has_subagents=True))


def _add(session: Session, cost: Cost) -> None:
    session.budget = evolve(session.budget, own=session.budget.own + cost)


@frozen
class ChildSpent(Event):
    """A child or reviewer has now cost this much, with its own children. One of them may be at work."""

    child: str
    total: Cost
    is_at_work: bool


@handles(Stored.SOON)
def child_spent(transition: Transition, event: ChildSpent) -> None:
    """Takes a child's new total. A parent that only waits for its result fails as one at work does."""
    session = transition.session
    session.budget = evolve(session.budget, children=session.budget.children | {event.child: event.total})
    is_waiting = session.state in (State.IDLE, State.NEEDS_INPUT) and not session.archived
    if is_waiting and event.is_at_work and session.budget.exceeded_at is None and _is_over(session):
        _fail(transition)


def renew(transition: Transition, _: object = None) -> None:
    budget = transition.session.budget
    # A child's first prompt is its parent's doing, and so frees it from no budget of that parent's.
    renewed_at = transition.context.now if transition.session.family.endings else 0.0
    transition.session.budget = evolve(budget, renewed_at=renewed_at, counted_from=budget.total.dollars)


def follow(transition: Transition, earlier_run: Run | None, cause: Input) -> None:
    """Renews the budget or enforces it, after any transition."""
    session = transition.session
    is_asked_for = not isinstance(cause, Event) or cause.is_persons_wish
    if session.run and earlier_run is None and is_asked_for:
        renew(transition)
    is_over = _is_over(session)
    if is_over != (session.budget.exceeded_at is not None):
        session.budget = evolve(session.budget, exceeded_at=transition.context.now if is_over else None)
    if is_over and session.run:
        _fail(transition)


def _spent(session: Session) -> float:
    return round(session.budget.total.dollars - session.budget.counted_from, 9)


def _is_over(session: Session) -> bool:
    if session.is_started_plan:
        return False
    return session.launch.budget is not None and _spent(session) > session.launch.budget


def _fail(transition: Transition) -> None:
    session = transition.session
    who = "this run and its children" if session.budget.children else "this run"
    transition.fail(
        f"Over budget: {who} cost ${_spent(session):.4g} and --budget is ${session.launch.budget:g}. "
        "Resume to spend more."
    )
    transition.end(sweep=True)


def ancestors(session: Session, sessions: Mapping[str, Session]) -> Iterator[Session]:
    """Yields a session's parent, then that one's, and so on, for as long as they have rows."""
    while session.family.lineage and session.family.lineage.parent in sessions:
        session = sessions[session.family.lineage.parent]
        yield session


def spent_plan_of(session: Session, sessions: Mapping[str, Session]) -> str | None:
    """Returns the id of a plan that it spends from, if that has no money left for it."""
    for each in (session, *ancestors(session, sessions)):
        task, lineage = each.family.task, each.family.lineage
        if each.is_spent_plan and each is not session:
            return each.id
        if task and lineage and task.allowance is not None and each.budget.total.dollars >= task.allowance:
            return lineage.parent
    return None


def wait_for_plans_budget(session: Session, sessions: Mapping[str, Session]) -> Wait | None:
    """Holds back a run that would ask its model. One that has only to be checked costs nothing more.

    Nor does any leave for another machine, from where the plan could not hold back what follows the check.
    """
    would_ask = session.conversation.outbox or session.background.waking or session.journey.place
    if (plan := spent_plan_of(session, sessions) if would_ask else None) is None:
        return None
    spent = "the budget" if plan in sessions else "its share of the budget"
    return Wait("budget", f"Waiting: {spent} of its plan {plan} is spent", plan)


def pause_if_plan_is_spent(transition: Transition) -> None:
    """Has Pi stop once its step is recorded, so that it can go on from there when there is money again."""
    worker = transition.session.worker
    if worker and transition.context.is_plan_spent and could_pause(transition.session):
        worker.pausing = True
        transition.effects.append(Pause(eager=False))


def could_pause(session: Session) -> bool:
    worker = session.worker
    return bool(worker and worker.busy and not (worker.pausing or session.terminal.attached))


def overdrawn_by(session: Session, sessions: Mapping[str, Session]) -> Session | None:
    """Returns an ancestor whose budget a run must stop for. One that was asked for since then goes on."""
    for ancestor in ancestors(session, sessions) if session.run else ():
        exceeded_at = ancestor.budget.exceeded_at
        if exceeded_at is not None and session.budget.renewed_at < exceeded_at:
            return ancestor
    return None


@frozen
class ParentOverBudget(Event):
    """A session whose budget this one spends from has been over that since this time."""

    parent: str
    since: float


@handles(Stored.SOON)
def parent_is_over(transition: Transition, event: ParentOverBudget) -> None:
    if transition.session.run and transition.session.budget.renewed_at < event.since:
        transition.fail(
            f"Over budget: it counts towards the --budget of {event.parent}. Resume to spend more."
        )
        transition.end(sweep=True)


def notes(session: Session) -> dict[str, str]:
    """Says what the budget can't see, by the flag that stands for each note on the row's own line."""
    if session.launch.budget is None:
        return {}
    total, model, found = session.budget.total, session.conversation.model, {}
    chosen = Cost(unpriced=(model,) if model and not session.models.is_priced else ())
    if unpriced := one_line(", ".join((chosen + total).unpriced)):
        found["no price"] = f"Its --budget can't be enforced, as Pi has no price for {unpriced}."
    if total.has_subagents:
        found["unseen cost"] = (
            "An extension has run subagents. Their cost counts towards its --budget only if the extension "
            "reports that to Pi."
        )
    return found


@frozen
class Typed(Event):
    """The person attached has sent an idle Pi a message."""


@handles(Stored.SOON)
def typed(transition: Transition, _: Typed) -> None:
    renew(transition)
