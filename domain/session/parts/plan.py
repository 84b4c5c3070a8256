"""What a row has that is a plan: its tasks, and how far each of them has come."""

from typing import Literal

from attrs import Factory, frozen

from ...plan_file import Outline
from .landing import LandedWork

PlanStatus = Literal["draft", "running", "blocked", "finished"]
TaskStatus = Literal["waiting", "running", "asking", "stopped", "landed", "failed", "blocked", "skipped"]


@frozen
class TaskProgress:
    """How a task stands that has begun or been skipped. One that is `waiting` waits for the budget."""

    status: TaskStatus
    session: str | None = None
    # Why it can't go on by itself.
    cause: str | None = None
    # Its session has been seen on the board, so if that is missing, it was purged.
    has_row: bool = False


@frozen
class TaskLanding:
    task: str
    work: LandedWork


@frozen
class Acceptance:
    """One run of the plan's `accept`, on its branch with all that has landed so far."""

    number: int
    command: str
    status: Literal["running", "passed", "failed"] = "running"


@frozen
class Schedule:
    """What follows from a plan's graph and its progress. plans/schedule.py keeps it up to date."""

    # By name, each after all that it follows.
    statuses: dict[str, TaskStatus] = Factory(dict)
    # How many tasks have each status.
    counts: dict[str, int] = Factory(dict)
    # The tasks that keep their followers waiting, and for each whether somebody must see to that.
    holding_up: dict[str, bool] = Factory(dict)
    # Those that have not begun, although all that they follow have landed.
    ready: tuple[str, ...] = ()
    # Those that have begun, and wait for the budget.
    paused: tuple[str, ...] = ()

    def count(self, *statuses: TaskStatus) -> int:
        return sum(self.counts.get(status, 0) for status in statuses)

    @property
    def unlanded(self) -> int:
        return len(self.statuses) - self.count("landed", "skipped")

    @property
    def is_done(self) -> bool:
        return not self.unlanded


@frozen
class Plan:
    # Its budget and `accept` are the row's own budget and check, and are left out here.
    outline: Outline
    is_draft: bool = False
    # Counts the changes to a draft, so that an approval can say which one it is for.
    revision: int = 0
    # For a draft: what the user's flags chose, which no proposal changes, and whether they have edited it
    # since the planner last saw it.
    chosen: Outline = Factory(Outline)
    is_edited: bool = False
    # Change this and the outline only through plans/schedule.py.
    progress: dict[str, TaskProgress] = Factory(dict)
    schedule: Schedule = Factory(Schedule)
    # How often tasks have been made to begin afresh, which gives their sessions new ids.
    fresh_starts: int = 0
    # The tasks that were added for the user's replies, or for a failed `accept`.
    added: tuple[str, ...] = ()
    landings: tuple[TaskLanding, ...] = ()
    acceptance: Acceptance | None = None
    acceptances: int = 0
    # How many tasks have been added for a failed `accept` since the user last set it going.
    fixes: int = 0
    is_finished: bool = False
