"""A plan's tasks as sessions: what each is started with, and what its row means for the plan."""

from collections.abc import Mapping
from dataclasses import replace

from attrs import evolve, frozen

from ...machines import ANY
from ...plan_file import Outline
from ...task import Launch, Task
from ...text import error_gist, one_line
from .. import review_gate
from ..inputs import Event, Stored, handles
from ..parts.plan import TaskProgress, TaskStatus
from ..record import Session
from ..state import State
from ..transition import Transition
from .editing import plan_of
from .running import TaskNews
from .schedule import DONE

# So many characters of a task's first closing words are kept, and of so many of its latest.
_WORDS_KEPT, _LATER_WORDS_KEPT = 2000, 8


def task_for(plan: Session, outline: Outline, name: str, session_id: str, prompt: str) -> Task:
    """Returns a task as it is started, from the user's own checkout, where the plan was."""
    options = outline.options_of(name)
    launch = Launch(
        **options.given, review=outline.review, assume=bool(outline.assume), fence=plan.launch.fence
    )
    cwd, is_trusted = plan.work.source_cwd, bool(plan.work.approved)
    task = Task(
        session_id, prompt, cwd, name, plan.tags, launch, True, is_trusted, sandbox=bool(plan.sandbox)
    )
    return replace(task, machine=ANY) if plan.journey.is_spread else task


@frozen
class Rules(Event):
    """What a plan says for all its tasks. After an edit, one that is under way is told."""

    review: bool | None
    assume: bool

    @classmethod
    def of(cls, plan: Session) -> "Rules":
        outline = plan_of(plan).outline
        return cls(outline.review, bool(outline.assume))


@handles(Stored.OR_REFUSED)
def take_rules(transition: Transition, event: Rules) -> None:
    task = transition.session
    if task.launch.review is not False and event.review is False:
        review_gate.outdate(task)
        task.review = evolve(task.review, verdict=None)
    task.launch = replace(task.launch, review=event.review, assume=event.assume)


def keep_words(session: Session) -> None:
    """Keeps what a task has said that it did, as a repair or a reply replaces that on its row."""
    task, words = session.family.task, (session.conversation.last_text or "")[:_WORDS_KEPT]
    if task and words and words not in task.said:
        said = (*task.said, words)
        session.family.task = evolve(task, said=(*said[:1], *said[1:][-_LATER_WORDS_KEPT:]))


def has_landed(task: Session) -> bool:
    """True if its work has reached its target, and it has not run since."""
    landing = task.work.landing
    is_current = task.run is None and task.work.merge.landed_after == task.family.endings
    return is_current and landing is not None and landing.status == "landed"


def is_due_to_land(task: Session) -> bool:
    """True once its run has ended well. Whatever keeps its work from landing leaves it in another state."""
    is_at_rest = task.state is State.IDLE and not (task.archived or task.work.check_asked)
    return is_at_rest and task.lands_by_itself and task.work.has_ready_worktree and not has_landed(task)


def about_to_begin(plan: Session, name: str, sessions: Mapping[str, Session]) -> list[str]:
    """Returns the followers of a task that now wait only for work to be checked and landed."""
    state = plan_of(plan)

    def is_nearly_done(other: str) -> bool:
        task, progress = session_of(plan, other, sessions), state.progress.get(other)
        if progress and progress.status in DONE:
            return True
        return task is not None and (is_due_to_land(task) or bool(task.run and task.run.job == "check"))

    if plan.is_spent_plan or name not in state.outline.tasks or not is_nearly_done(name):
        return []
    waiting = (each for each in state.outline.followers[name] if each not in state.progress)
    return [each for each in waiting if all(map(is_nearly_done, state.outline.tasks[each].after))]


def news_of(plan: Session, name: str, sessions: Mapping[str, Session]) -> TaskNews | None:
    """Returns how a task stands that has begun, or None if its session has nothing to say of that."""
    known = plan_of(plan).progress[name]
    task = session_of(plan, name, sessions)
    if task is None:
        if known.has_row and known.status not in ("landed", "skipped"):
            lost = "purged, or is on a machine that was removed" if plan.journey.is_spread else "purged"
            return TaskNews(TaskProgress("failed", known.session, f"Its session was {lost}."))
        return None
    if not task.lands_by_itself and known.status == "landed":
        return None
    status, cause = _status_of(task, sessions)
    landed = task.work.merge.landed if task.lands_by_itself else None
    return TaskNews(TaskProgress(status, task.id, cause and one_line(cause, 300), has_row=True), landed)


def session_of(plan: Session, name: str, sessions: Mapping[str, Session]) -> Session | None:
    progress = plan_of(plan).progress.get(name)
    found = sessions.get(progress.session or "") if progress else None
    return found if found and found.family.lineage and found.family.lineage.parent == plan.id else None


def _status_of(task: Session, sessions: Mapping[str, Session]) -> tuple[TaskStatus, str | None]:
    if has_landed(task):
        return "landed", None
    if task.archived:
        return "stopped", "It was deleted."
    verdict = task.review.current
    reviewer = sessions.get(verdict.reviewer or "") if verdict and verdict.status == "running" else None
    at_work = reviewer if reviewer and reviewer.run else task
    wait = at_work.run.wait if at_work.run and at_work.state is State.QUEUED else None
    if wait and wait.kind == "budget" and wait.on:
        return "waiting", None
    match at_work.state:
        case State.NEEDS_INPUT:
            question = at_work.open_dialog.question if at_work.open_dialog else at_work.outcome.question
            return "asking", question if at_work is task else f"Its reviewer {at_work.id}: {question}"
        case State.FAILED:
            return "failed", error_gist(task.outcome.error or "")
        case State.STOPPED:
            return "stopped", task.outcome.stopped_because or "It was stopped."
        case State.COMPLETED:
            return "stopped", "It was marked done, and has not landed."
    return "running", None
