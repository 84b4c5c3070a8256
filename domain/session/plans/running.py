"""The transitions of a plan that has started.

Its row is `working` with no run, for as long as a task or `accept` is going on. It settles once nothing is:
as idle if it is finished, and otherwise with what blocks it. Whatever sets it going again begins a short run,
which only sees that its worktree is there and committed. The planner is never asked again: a reply that
reaches the outbox becomes a task.

`advance` chooses the tasks that begin, and gives each the id of its session. actors/plans/ starts those,
queues their work to land, and reports how they stand.
"""

from collections.abc import Mapping
from itertools import count
from typing import Literal

from attrs import evolve, frozen

from ...ids import derived_id
from ...plan_file import PlannedTask, require_room_for
from ...policy import MEASURE_INTERVAL
from ...worktree import CheckResult
from .. import pi_commands, review_gate, work
from ..inputs import Event, Stored, handles
from ..parts.landing import LandedWork
from ..parts.plan import Acceptance, Plan, Schedule, TaskLanding, TaskProgress
from ..record import Session
from ..state import State
from ..transition import Transition
from . import texts
from .editing import plan_of
from .schedule import with_outline, with_progress

MOST_FIXES = 4
# So many tasks for each slot are on the board at once, as those that are landing need none.
_TASKS_PER_SLOT = 2


def follow(transition: Transition, before: Session) -> None:
    """Takes in what a handler has done to a plan's row, before that can reach a planner."""
    session = transition.session
    if not session.is_started_plan:
        return
    if session.run and not before.run and not session.run.is_for_review:
        _set_going(transition, was_going=before.mid_run)
    _take_replies(session)
    is_changed = (session.launch, session.archived) != (before.launch, before.archived)
    has_news = session.plan is not before.plan or (is_changed and session.open)
    is_held = session.mid_run or session.archived or session.state is State.STOPPED
    if has_news and not is_held:
        _look_again(transition)


def _set_going(transition: Transition, *, was_going: bool) -> None:
    """Gives a plan that the user has spoken to a fresh chance at `accept`."""
    session, plan = transition.session, plan_of(transition.session)
    if was_going:
        session.run = None
    else:
        session.plan = evolve(plan, acceptance=None, fixes=0, is_finished=False)


def _take_replies(session: Session) -> None:
    for reply in session.undelivered:
        pi_commands.check_prompt(reply.text)
        require_room_for(len(plan_of(session).outline.tasks) + 1)
        _add_last_task(session, "reply", reply.text)
        session.work.check = None
    session.conversation.outbox = ()


def _add_last_task(session: Session, kind: str, prompt: str) -> None:
    plan = plan_of(session)
    tasks = plan.outline.tasks
    name = next(name for number in count(1) if (name := f"{kind}-{number}") not in tasks)
    outline = evolve(plan.outline, tasks=tasks | {name: PlannedTask(prompt, tuple(tasks))})
    session.plan = evolve(
        with_outline(plan, outline), added=(*plan.added, name), acceptance=None, is_finished=False
    )


def _look_again(transition: Transition) -> None:
    """Sets a plan at rest going if it now can go on, and otherwise brings what blocks it up to date."""
    session, plan = transition.session, plan_of(transition.session)
    schedule = plan.schedule
    if _is_going(session, schedule) or (schedule.is_done and _has_unjudged_work(session)):
        transition.begin_run()
        session.plan = evolve(plan, is_finished=False)
    elif not schedule.is_done and session.open:
        _block(transition, schedule)


def _has_unjudged_work(session: Session) -> bool:
    plan = plan_of(session)
    if session.launch.check:
        return plan.acceptance is None or plan.acceptance.command != session.launch.check
    return not plan.is_finished


def _is_going(session: Session, schedule: Schedule) -> bool:
    may_go_on = (schedule.ready or schedule.paused) and not session.is_spent_plan
    return bool(schedule.count("running") or may_go_on)


def go_on_without_run(transition: Transition) -> None:
    """Ends the run that has prepared a plan's worktree, or had it reviewed. The row goes on working."""
    transition.session.run = None
    transition.session.state = State.WORKING


def advance(transition: Transition) -> None:
    """Begins the tasks that are due, or `accept`, or else settles the row."""
    session = transition.session
    if not (session.is_started_plan and session.state is State.WORKING and session.run is None):
        return
    schedule = plan_of(session).schedule
    if _is_going(session, schedule):
        _begin_tasks(transition, schedule)
    elif (schedule.is_done and _is_accepting(session)) or work.measure(transition, now=True):
        return
    elif schedule.is_done:
        _finish(transition)
    else:
        _block(transition, schedule)


def _begin_tasks(transition: Transition, schedule: Schedule) -> None:
    session, plan = transition.session, plan_of(transition.session)
    slots = transition.context.settings.max_running + transition.context.slots_elsewhere
    room = _TASKS_PER_SLOT * slots - schedule.count("running")
    if names := () if session.is_spent_plan else schedule.ready[: max(room, 0)]:
        begun = {name: TaskProgress("running", session_id_for(session, name)) for name in names}
        session.plan = with_progress(plan, begun)


def session_id_for(plan: Session, name: str) -> str:
    """Returns the id that a task's session gets if it begins now."""
    return derived_id(plan.id, name, plan_of(plan).fresh_starts)


def _is_accepting(session: Session) -> bool:
    plan, command = plan_of(session), session.launch.check
    if command and _has_unjudged_work(session):
        number = plan.acceptances + 1
        session.plan = plan = evolve(plan, acceptance=Acceptance(number, command), acceptances=number)
    if is_accepting := bool(command and plan.acceptance and plan.acceptance.status == "running"):
        session.work.check = CheckResult("running")
    return is_accepting


def _finish(transition: Transition) -> None:
    session, plan = transition.session, plan_of(transition.session)
    check = session.work.check
    if session.launch.check and plan.acceptance and plan.acceptance.status == "failed":
        transition.fail(texts.not_accepted(plan.fixes, check.output if check else ""))
    else:
        session.plan = evolve(plan, is_finished=True)
        session.conversation.last_text = texts.account_of(plan)
        transition.settle(State.IDLE)


def _block(transition: Transition, schedule: Schedule) -> None:
    session, outcome = transition.session, transition.session.outcome
    awaits_money = bool(schedule.ready or schedule.paused)
    why = texts.blockage(session, schedule, awaits_money=awaits_money)
    asks = awaits_money or bool(schedule.count("asking"))
    outcome.question, outcome.error = (why, None) if asks else (None, why)
    if session.state is not (state := State.NEEDS_INPUT if asks else State.FAILED):
        transition.settle(state)


@frozen
class TaskNews:
    """How the session of a task stands, and what it last landed on the plan's branch."""

    progress: TaskProgress
    landed: LandedWork | None = None


@frozen
class TasksSeen(Event):
    # By the task's name.
    news: Mapping[str, TaskNews]


def is_news(plan: Plan, name: str, news: TaskNews) -> bool:
    known = plan.progress.get(name)
    if known is None or known.session != news.progress.session:
        return False
    if known.status == "skipped" and news.progress.status != "landed":
        return False
    return known != news.progress or (
        news.landed is not None and TaskLanding(name, news.landed) not in plan.landings
    )


@handles(Stored.SOON)
def tasks_seen(transition: Transition, event: TasksSeen) -> None:
    session, plan = transition.session, plan_of(transition.session)
    news = {name: each for name, each in event.news.items() if is_news(plan, name, each)}
    if not news:
        return
    landings = [TaskLanding(name, each.landed) for name, each in news.items() if each.landed]
    session.plan = evolve(
        with_progress(plan, {name: each.progress for name, each in news.items()}),
        landings=(*plan.landings, *(each for each in landings if each not in plan.landings)),
    )
    # Its branch may have moved.
    if any(
        "landed" in (plan.progress[name].status, each.progress.status) or each.landed
        for name, each in news.items()
    ):
        branch_moved(transition, BranchMoved())
    transition.touch()


@frozen
class BranchMoved(Event):
    """Work has landed on the plan's branch, or has been taken off it."""


@handles(Stored.OR_REFUSED)
def branch_moved(transition: Transition, _: BranchMoved) -> None:
    session = transition.session
    session.plan = evolve(plan_of(session), acceptance=None, is_finished=False)
    session.work.check = None
    review_gate.outdate(session)
    if not session.work.unmeasured:
        # Counting them at once would take time from the start of the next tasks.
        session.work.measure_after = transition.context.awake + MEASURE_INTERVAL
    transition.files_changed()


@frozen
class SessionsForgotten(Event):
    """The failed tasks that have no session, as it was refused or purged, are to begin afresh."""

    names: tuple[str, ...]


@handles(Stored.OR_REFUSED)
def sessions_forgotten(transition: Transition, event: SessionsForgotten) -> None:
    plan = plan_of(transition.session)
    plan = with_progress(plan, {name: None for name in event.names if name in plan.outline.tasks})
    transition.session.plan = evolve(plan, fresh_starts=plan.fresh_starts + 1)


@frozen
class AcceptEnded(Event):
    """The run of `accept` with this number is over. It `could_run`, unless git or the disk failed."""

    number: int
    has_passed: bool
    output: str
    could_run: bool = True


@handles(Stored.OR_REFUSED)
def accept_ended(transition: Transition, event: AcceptEnded) -> None:
    session, plan = transition.session, plan_of(transition.session)
    acceptance = plan.acceptance
    if not (acceptance and acceptance.number == event.number and acceptance.status == "running"):
        return
    status: Literal["passed", "failed"] = "passed" if event.has_passed else "failed"
    session.work.check = CheckResult(status, event.output[-2000:])
    session.plan = evolve(plan, acceptance=evolve(acceptance, status=status))
    if not event.has_passed and event.could_run and plan.fixes < MOST_FIXES:
        session.plan = evolve(plan, fixes=plan.fixes + 1)
        _add_last_task(session, "fix", texts.fix_prompt(acceptance.command, event.output))
    transition.touch()
