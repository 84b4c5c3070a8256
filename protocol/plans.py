"""The requests that start, read and change plans."""

from typing import Literal, TypedDict

from ..domain.task import Task
from .request import Request
from .rows import PlannedTaskJson, RowJson


class TaskReportJson(PlannedTaskJson):
    """A plan's task, with all that there is to say of it."""

    prompt: str
    # Its model, thinking, agent, check and timeout, where the plan names them for this task.
    options: dict[str, str | float]
    # Why it can't go on by itself.
    cause: str | None
    # In its own words.
    did: str
    assumed: str
    # What sent its work back: a check or a landing, and a reviewer.
    repaired: list[str]
    found: list[str]
    review: Literal["running", "passed", "needs_fix", "failed"] | None
    cost: float


class TaskLandingJson(TypedDict):
    """The plan's branch just before a task's work landed, and with that."""

    task: str
    before: str
    after: str


class PlanReportJson(TypedDict):
    id: str
    status: Literal["draft", "running", "blocked", "finished"]
    revision: int
    # The fields at the top of its file.
    settings: dict[str, object]
    cost: float
    # Each after all that it follows.
    tasks: list[TaskReportJson]
    # In the order in which they landed.
    landings: list[TaskLandingJson]


class StartPlan(Request[RowJson]):
    """Starts the plan whose file is the task's prompt.

    What the task's launch has overrules the file's top.
    """

    task: Task


class NewPlan(Request[RowJson]):
    """Starts a planner for the goal that is the task's prompt."""

    task: Task


class ApprovePlan(Request[RowJson]):
    session: str
    # With this, only that very draft is approved.
    revision: int | None = None


class ShowPlan(Request[PlanReportJson], confined="reads"):
    session: str


class ReadPlanFile(Request[str], confined="reads"):
    session: str


class EditPlan(Request[RowJson]):
    """Replaces the tasks that have not begun with those of a plan file."""

    session: str
    text: str


class SkipTask(Request[RowJson]):
    session: str
    task: str


def setting_as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(value)
    return (
        f"{value:g}"
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )


def facts_of(task: TaskReportJson) -> list[tuple[str, str]]:
    """Returns what a report says of a task, each text under its label.

    Once it has spoken, its prompt goes.
    """
    facts = [
        ("after", ", ".join(task["after"])),
        *((name, setting_as_text(value)) for name, value in task["options"].items()),
        ("did", task["did"]) if task["did"] else ("prompt", task["prompt"]),
        *(("repaired", each) for each in task["repaired"]),
        *(("found", each) for each in task["found"]),
        ("review", task["review"] or ""),
        ("assumed", task["assumed"]),
        ("stuck", task["cause"] or ""),
    ]
    return [(label, text) for label, text in facts if text]
