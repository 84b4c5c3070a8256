"""The transitions that change what a plan says: a planner's proposal, an edit, an approval and a skip."""

from dataclasses import replace

from attrs import evolve, frozen

from ...errors import Code, Refusal
from ...plan_file import (
    Fields,
    Outline,
    PlannedTask,
    fields_of,
    fields_of_task,
    file_text,
    outline_from,
    place_of,
)
from ...text import one_line
from ..command_handlers import refuse_if_archived
from ..inputs import Event, Stored, handles
from ..parts.conversation import Reply
from ..parts.plan import Plan, PlanStatus, TaskProgress
from ..parts.run import Outcome
from ..record import Session
from ..state import State
from ..transition import Transition
from . import texts
from .schedule import with_outline, with_progress


def plan_of(session: Session) -> Plan:
    if session.plan is None:
        raise Refusal(f"{session.id} is no plan. `agent-board plan new GOAL` makes one.", Code.WRONG_STATE)
    return session.plan


def status_of(session: Session) -> PlanStatus:
    plan = plan_of(session)
    if plan.is_draft:
        return "draft"
    if plan.is_finished and plan.schedule.is_done:
        return "finished"
    return "running" if session.mid_run else "blocked"


def outline_of(session: Session) -> Outline:
    """Returns the plan as a file would have it."""
    return evolve(plan_of(session).outline, budget=session.launch.budget, accept=session.launch.check)


def adopt(session: Session, outline: Outline) -> None:
    plan = plan_of(session)
    session.launch = replace(session.launch, budget=outline.budget, check=outline.accept)
    plan = with_outline(plan, evolve(outline, budget=None, accept=None))
    session.plan = evolve(plan, revision=plan.revision + 1)


def proposed(session: Session, fields: Fields) -> Outline:
    """Returns what a planner's proposal comes to. It can't overrule the user's flags, or their budget."""
    plan = plan_of(session)
    if not plan.is_draft:
        raise Refusal("The plan has started, so it takes no proposal.", Code.WRONG_STATE)
    chosen = evolve(plan.chosen, goal=None, budget=session.launch.budget)
    return outline_from(fields_of(Outline(plan.outline.goal)) | fields | fields_of(chosen))


def edited(session: Session, fields: Fields) -> Outline:
    """Returns what the user's file comes to. It replaces a draft whole.

    A plan that has started keeps what the file leaves out at its top, the tasks that have begun, and those
    that were added for replies, which may have come while the file was being written.
    """
    plan, tables = plan_of(session), fields.get("tasks", {})
    refuse_if_archived(session)
    if plan.is_draft and session.run:
        raise Refusal(f"The planner of {session.id} is at work. Wait for it or stop it.", Code.WRONG_STATE)
    if plan.is_draft or not isinstance(tables, dict):
        return outline_from(fields)
    tasks = plan.outline.tasks
    begun = {name: fields_of_task(tasks[name]) for name, each in plan.progress.items() if each.session}
    tables = begun | tables
    for name in plan.added:
        if name in tasks and name not in tables:
            tables[name] = fields_of_task(evolve(tasks[name], after=tuple(tables)))
    outline = outline_from(fields_of(outline_of(session)) | fields | {"tasks": tables})
    for name in begun:
        if not _is_same(outline.tasks[name], tasks[name]):
            raise Refusal(
                f"{place_of(name)} has begun, so it can't be changed. "
                f"Reply to {plan.progress[name].session} instead.",
                Code.WRONG_STATE,
            )
    return outline


def _is_same(written: PlannedTask, stored: PlannedTask) -> bool:
    """Editors change line ends, and the spaces before them."""
    return written.prompt.split() == stored.prompt.split() and evolve(written, prompt=stored.prompt) == stored


@frozen
class Proposed(Event):
    """The planner has called `board_plan`."""

    fields: Fields


@handles(Stored.OR_REFUSED)
def take_proposal(transition: Transition, event: Proposed) -> None:
    adopt(transition.session, proposed(transition.session, event.fields))


@frozen
class Edited(Event):
    fields: Fields


@handles(Stored.OR_REFUSED)
def take_edit(transition: Transition, event: Edited) -> None:
    session = transition.session
    adopt(session, edited(session, event.fields))
    plan = plan_of(session)
    session.plan = evolve(plan, chosen=Outline(), is_edited=plan.is_draft)
    if plan.is_draft:
        await_approval(transition)
    transition.touch()


def tell_planner_of_edit(transition: Transition) -> None:
    """Puts the user's version of a draft ahead of their next reply."""
    session, plan = transition.session, transition.session.plan
    if plan and plan.is_draft and plan.is_edited and session.undelivered:
        session.plan = evolve(plan, is_edited=False)
        theirs = file_text(outline_of(session))
        text = f"[agent-board] The user has edited the plan. Go on from theirs:\n\n{theirs}"
        conversation = session.conversation
        conversation.outbox = (Reply(f"edit-{plan.revision}", text, note=True), *conversation.outbox)


def await_approval(transition: Transition) -> None:
    """Settles a draft whose planner has nothing to ask."""
    session = transition.session
    if tasks := plan_of(session).outline.tasks:
        session.outcome = Outcome(question=texts.request_for_approval(session.id, len(tasks)))
        transition.settle(State.NEEDS_INPUT)
    else:
        transition.fail("The planner has proposed no plan. Read what it says, and reply to it.")


@frozen
class Approved(Event):
    # The draft that the user has read, if that is known.
    revision: int | None = None


@handles(Stored.OR_REFUSED)
def approve(transition: Transition, event: Approved) -> None:
    """Starts a draft. For a plan that has started, it does nothing."""
    session, plan = transition.session, plan_of(transition.session)
    refuse_if_archived(session)
    if not plan.is_draft:
        return
    if session.run or session.undelivered or session.terminal.attached:
        raise Refusal(
            f"The planner of {session.id} has not finished. Let it, then read its plan.", Code.WRONG_STATE
        )
    if not plan.outline.tasks:
        raise Refusal(f"{session.id} has no tasks yet. Reply to its planner.", Code.WRONG_STATE)
    if event.revision not in (None, plan.revision):
        raise Refusal("The plan has changed since you read it. Read it again.", Code.WRONG_STATE)
    session.plan = evolve(plan, is_draft=False)
    session.conversation.outbox, session.conversation.last_text = (), None
    transition.begin_run()
    if session.worker:
        transition.end(sweep=False)


@frozen
class Skipped(Event):
    name: str


@handles(Stored.OR_REFUSED)
def skip(transition: Transition, event: Skipped) -> None:
    session, plan = transition.session, plan_of(transition.session)
    refuse_if_archived(session)
    if event.name not in plan.outline.tasks:
        raise Refusal(
            f"{session.id} has no task “{one_line(event.name)}”. See `agent-board plan show {session.id}`.",
            Code.NOT_FOUND,
        )
    progress = plan.progress.get(event.name, TaskProgress("skipped"))
    if progress.status == "landed":
        raise Refusal(
            f"{place_of(event.name)} has landed. `agent-board unmerge {progress.session}` takes it back.",
            Code.WRONG_STATE,
        )
    session.plan = with_progress(plan, {event.name: evolve(progress, status="skipped", cause=None)})
    transition.touch()
