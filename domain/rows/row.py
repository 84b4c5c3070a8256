"""A row is a session as clients see it. Its fields are the JSON of `list`, `show` and `events`."""

from datetime import UTC, datetime
from typing import Literal

from attrs import frozen

from ..ports import PortBlock
from ..session.parts.extensions import Level
from ..session.parts.landing import Forecast, Landing
from ..session.parts.plan import PlanStatus, TaskStatus
from ..session.parts.publication import ChecksState, Pushed, RequestState, ReviewState
from ..session.parts.review import ReviewStatus
from ..session.parts.usage import Usage
from ..session.state import DialogKind, State, WaitKind
from ..worktree import Changes, CheckResult


@frozen
class OpenDialog:
    """Identifies the question that holds a run up, so that an answer can say which one it is for."""

    id: str
    kind: DialogKind


@frozen
class WorktreeView:
    """The fields of a worktree that clients are shown."""

    path: str
    branch: str
    base: str | None
    target: str | None
    status: Literal["planned", "ready", "merged"]
    # The remote that its target is on. Only a push or a pull request takes work there.
    remote: str | None = None
    # A push adds its work to the very branch that it started from.
    existing: bool = False


@frozen
class LaunchView:
    """What was chosen for a session at its start or with `set`, beyond its model and tags."""

    thinking: str | None = None
    check: str | None = None
    budget: float | None = None
    timeout: float | None = None


@frozen
class LimitView:
    """A provider's limit that keeps a run from its chosen model, and when that model is next tried."""

    model: str
    until: str
    reason: str
    # The model that it uses meanwhile.
    fallback: str | None = None


@frozen
class WaitView:
    """What a queued session waits for."""

    kind: WaitKind
    # The session's id, the model or the path, where the kind has one.
    on: str | None
    until: str | None


@frozen
class ExtensionsView:
    """What a row's `background` and `notices` put into words."""

    agents: tuple[str, ...]
    servers: tuple[str, ...]
    # The level of each notice.
    levels: tuple[Level, ...]


@frozen
class AttemptView:
    """What a session has that is one of several at the same task."""

    # Its place among them, from 1.
    number: int
    rivals: tuple[str, ...]
    # How long it has worked, in the runs that have ended.
    seconds: float
    # What tells it from its rivals. Its name ends in this, in brackets, until it is renamed.
    label: str


@frozen
class VerdictView:
    """How another agent's review of the work as it is stands."""

    status: ReviewStatus
    round: int
    reviewer: str | None


@frozen
class TaskView:
    name: str
    after: tuple[str, ...]
    session: str | None
    status: TaskStatus


@frozen
class PlanView:
    status: PlanStatus
    # Each after all that it follows.
    tasks: tuple[TaskView, ...]
    # Counts the changes to what it says.
    revision: int
    # Dollars, for all its tasks, reviews and repairs.
    cost: float


@frozen
class PullRequestView:
    number: int
    url: str
    state: RequestState
    checks: ChecksState | None
    review: ReviewState | None
    # The names of the failed checks whose logs the session has not been sent, and how many comments are
    # unsent.
    failed: tuple[str, ...]
    comments: int


@frozen
class StaleView:
    """The remote or its machine can't be reached, so what the row says of it is from `since`."""

    since: str | None
    reason: str
    # The name of the machine, if it is that which is away.
    machine: str | None = None


@frozen
class Row:
    id: str
    name: str
    state: State
    process: Literal["alive", "exited"]
    pid: int | None
    summary: str
    question: str | None
    options: tuple[str, ...] | None
    error: str | None
    last_text: str | None
    # How many replies have not been delivered yet.
    pending: int
    cwd: str
    project: str
    worktree: WorktreeView | None
    session_file: str | None
    session_id: str | None
    model: str | None
    agent: str | None
    parent: str | None
    tags: tuple[str, ...]
    pinned: bool
    unread: bool
    archived: bool
    usage: Usage
    created_at: str
    updated_at: str
    dialog: OpenDialog | None
    # The start of each undelivered reply.
    unsent: tuple[str, ...]
    notes: tuple[str, ...]
    # A word or two for each note that belongs on the row's own line.
    flags: tuple[str, ...]
    refs: tuple[str, ...]
    changes: Changes | None
    check: CheckResult | None
    # Unmerged sessions that change a file which this one changes too.
    overlaps: tuple[str, ...]
    # The files that would conflict with its target branch if it were merged now.
    conflicts: tuple[str, ...]
    # What it is doing this moment, where `summary` may be the summary model's.
    activity: str | None
    # A shell job's command, output file and exit status.
    command: str | None
    output_file: str | None
    exit_status: int | None
    # The sessions that must finish before it starts.
    after: tuple[str, ...]
    # False until its first turn has come.
    has_run: bool
    # It can change no file, so it has nothing to land.
    only_reads: bool
    hosted: bool
    attached: bool
    # Whether it is confined.
    sandbox: bool
    # Whether its processes are kept out of the checkout and other worktrees, by a fence or by confinement.
    fenced: bool
    landing: Landing | None
    ports: PortBlock | None
    attempt: AttemptView | None
    launch: LaunchView | None
    limit: LimitView | None
    # When it is next tried, if it is queued because of that limit.
    retry_at: str | None
    # What its extensions still have running, and their latest errors and messages.
    background: tuple[str, ...]
    notices: tuple[str, ...]
    extensions: ExtensionsView | None
    waiting: WaitView | None
    # The user has marked it done. A merge or the end of a shell job completes it without that.
    marked_done: bool
    # The queue has landed work of its own, which `unmerge` could take back.
    revertible: bool
    review: VerdictView | None
    # The id of the session whose work it was started to review.
    reviews: str | None
    plan: PlanView | None
    # Its name in the plan that is its parent. Once that is merged, further work of its own is not the plan's.
    task: str | None
    published: Pushed | None
    # Its remote branch has all its work.
    pushed: bool
    # How many commits it lacks of its target, and of its own remote branch.
    behind: int
    incoming: int
    pull_request: PullRequestView | None
    stale: StaleView | None
    # Its files come from a stranger's pull request.
    stranger: bool
    # The name of the machine that it is on, or is on its way to. None is this one.
    machine: str | None = None
    # How many of its `pending` replies the hub holds, as that machine has not taken them yet.
    kept: int = 0
    forecast: Forecast | None = None

    @property
    def serves_parent(self) -> bool:
        """True for a plan's task and for a reviewer, which the board has started for their parent."""
        return bool(self.task or self.reviews)

    @property
    def is_started_plan(self) -> bool:
        return self.plan is not None and self.plan.status != "draft"

    @property
    def mid_run(self) -> bool:
        """True if a run is queued, under way or held up by a question."""
        return not self.state.settled or self.dialog is not None


def iso(timestamp: float) -> str:
    """Formats seconds since the epoch as an ISO 8601 time in UTC."""
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")
