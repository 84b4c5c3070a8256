"""What a plan's row says, and what its planner and its tasks are told."""

from collections import Counter
from collections.abc import Mapping

from ...plan_file import Outline
from ...text import dollars, last_lines, one_line, plural, title_of
from .. import assuming
from ..parts.plan import Plan, Schedule
from ..record import Session
from .schedule import STUCK

PLANNER = """\
You are planning this, and change nothing. Explore the repository first, and use board_ask for what only the
user can decide. Then propose a plan with board_plan, and end your turn with a few sentences on it.
Each task is done by a fresh agent, with nobody watching, in a worktree that has the work of the tasks in its
`after`. It knows only the goal, its prompt and what those tasks said that they did. Its work must pass the
repository's tests by itself, so a task includes its own tests. Make the tasks small and the dependencies
few. Independent ones run at once, so let them change different files. If one command can show that the
whole feature works, give it as `accept`."""
_FOR_TASK = (
    "Do only your own task: other agents do the rest. When you end, your work is checked and lands unasked, "
    "so end by saying what you did, for those who build on it. If the task can't be done honestly, say it "
    "would take weakening a test or faking a result, stop and use board_ask."
)
# The most characters of the goal, and of all that earlier tasks said, that go into a task's prompt.
_LONGEST_GOAL, _LONGEST_SAID = 50_000, 60_000
# In bytes, at most.
ROOM_FOR_INSTRUCTIONS = 768 * 1024
_TASKS_NAMED = 3


def instructions_for(name: str, outline: Outline, said: Mapping[str, str]) -> str:
    """Returns what a task is told beside its prompt. `said` has the words of those that it follows."""
    each = _LONGEST_SAID // max(len(said), 1)
    earlier = "\n".join(f'<task name="{other}">\n{text[:each]}\n</task>' for other, text in said.items())
    protected = one_line(", ".join(outline.protect), 5000)
    paragraphs = (
        f"This is the task “{name}” of a plan.",
        outline.goal and f"<goal>\n{outline.goal[:_LONGEST_GOAL]}\n</goal>",
        earlier and f"It follows these tasks, which say:\n{earlier}",
        protected and f"You may not change these paths: {protected}",
        _FOR_TASK,
    )
    return "\n\n".join(filter(None, paragraphs))


def words_of(task: Session) -> tuple[str, str]:
    """Returns what a task says that it did, and assumed."""
    parts = [assuming.without_assumptions(text) for text in task.family.task.said] if task.family.task else []
    assumed = [
        *(each for _, each in parts),
        *(f"It decided for itself: {each}" for each in assuming.questions_put_back(task)),
    ]
    return "\n\n".join(did for did, _ in parts if did), "\n".join(filter(None, assumed))


def fix_prompt(command: str, output: str) -> str:
    return (
        f"Make the plan's acceptance command pass\n\nAll tasks have landed, but `{command}` fails. Find "
        f"the cause and fix it, without weakening what it tests. The end of its output:\n\n{output[-8000:]}"
    )


def request_for_approval(plan_id: str, tasks: int) -> str:
    return (
        f"A plan of {plural(tasks, 'task')} awaits your approval. Open it in the board, or use "
        f"`plan show {plan_id}` and `plan approve {plan_id}`. A reply goes to the planner."
    )


def account_of(plan: Plan) -> str:
    """Returns a finished plan's last words, which become the body of its merge's message."""
    landed = (name for name in plan.outline.order if plan.progress[name].status == "landed")
    return "\n".join(f"- {commit_subject(plan, name)}" for name in landed)


def commit_subject(plan: Plan, name: str) -> str:
    return f"{name}: {title_of(plan.outline.tasks[name].prompt)}"


def left_out_of_merge(unlanded: int) -> str:
    return f"The plan is not finished: it lacks the work of {plural(unlanded, 'task')}."


def not_accepted(fixes: int, output: str) -> str:
    after = f" after {plural(fixes, 'task')} to put that right" if fixes else ""
    return f"Its `accept` fails{after}: {last_lines(output, 200)} Reply with what to do, or resume it."


def blockage(session: Session, schedule: Schedule, *, awaits_money: bool) -> str:
    """Says why a plan can't go on, and what to do about it."""
    assert session.plan
    stuck = [name for wanted in STUCK for name, status in schedule.statuses.items() if status == wanted]
    sentences = []
    if awaits_money and session.launch.budget:
        spent = dollars(session.budget.total.dollars)
        sentences.append(
            f"Its budget of ${session.launch.budget:g} is spent ({spent}). "
            f"`set {session.id} --budget USD` gives a new total."
        )
    for name in stuck[:_TASKS_NAMED]:
        progress = session.plan.progress[name]
        what = {"asking": "asks", "stopped": "is stopped", "failed": "failed"}[progress.status]
        row = f" ({progress.session})" if progress.has_row else ""
        sentences.append(f"{name}{row} {what}: {progress.cause}")
    if len(stuck) > _TASKS_NAMED:
        sentences.append(f"{plural(len(stuck) - _TASKS_NAMED, 'more task')} can't go on.")
    if stuck:
        remedy = (
            "Answer the task" if schedule.count("asking") == len(stuck) else "Reply to the task, resume it"
        )
        sentences.append(f"{remedy}, or `plan skip {session.id} TASK`.")
    return "\n".join(sentences)


def out_of_reach(session: Session) -> list[str]:
    """Returns a sentence for each task of a spread plan that is on a machine which is away."""
    progress = session.plan.progress if session.plan and session.journey.is_spread else {}
    return [
        f"{name}: {each.cause} It goes on there until that is back."
        for name, each in progress.items()
        if each.status == "running" and each.cause
    ]


def progress_of(session: Session) -> str:
    """Returns the line of a plan that is running or finished."""
    plan = session.plan
    assert plan
    counts: Counter[str] = Counter(plan.schedule.counts)
    parts = [f"{counts['landed']}/{counts.total() - counts['skipped']} landed"]
    parts += [
        f"{counts[status]} {status}" for status in ("running", *STUCK, "blocked", "skipped") if counts[status]
    ]
    if away := out_of_reach(session):
        parts.append(f"{len(away)} out of reach")
    if plan.acceptance and session.launch.check and session.work.check:
        is_running = plan.acceptance.status == "running"
        parts.append(
            f"accepting: {plan.acceptance.command}" if is_running else f"accept {plan.acceptance.status}"
        )
    return " · ".join(parts)
