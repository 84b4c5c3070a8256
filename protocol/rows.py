"""A session as JSON, with its parts. A test holds these types to what a real supervisor sends."""

from typing import Literal, TypedDict

from ..domain.session.state import DialogKind

StateName = Literal["needs_input", "working", "queued", "idle", "failed", "stopped", "completed"]


class UsageJson(TypedDict):
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: float
    turns: int


class WorktreeJson(TypedDict):
    path: str
    branch: str
    base: str | None
    target: str | None
    status: Literal["planned", "ready", "merged"]
    remote: str | None
    existing: bool


class DialogJson(TypedDict):
    id: str
    kind: DialogKind


class FileChangeJson(TypedDict):
    path: str
    added: int
    removed: int


class ChangesJson(TypedDict):
    files: int
    added: int
    removed: int
    paths: list[FileChangeJson]


class CheckJson(TypedDict):
    status: Literal["pending", "running", "passed", "failed"]
    output: str


class ForecastJson(TypedDict):
    status: Literal["passes", "fails", "conflict"]
    reason: str


class LandingJson(TypedDict):
    status: Literal["queued", "checking", "landed", "conflict", "failed", "reverted"]
    commit: str | None
    reason: str | None
    position: int | None
    resolution: Literal["possible", "sent_back"] | None
    cause: str | None
    output: str | None
    by_hand: bool


class PortsJson(TypedDict):
    first: int
    count: int


class LaunchJson(TypedDict):
    thinking: str | None
    check: str | None
    budget: float | None
    timeout: float | None


class AttemptJson(TypedDict):
    number: int
    rivals: list[str]
    seconds: float
    label: str


class LimitJson(TypedDict):
    model: str
    until: str
    reason: str
    fallback: str | None


class WaitingJson(TypedDict):
    kind: Literal[
        "slot", "session", "checkout", "provider", "budget", "memory", "check", "machine", "cluster"
    ]
    on: str | None
    until: str | None


class ExtensionsJson(TypedDict):
    agents: list[str]
    servers: list[str]
    levels: list[Literal["info", "warning", "error", "screen"]]


class ReviewStatusJson(TypedDict):
    status: Literal["running", "passed", "needs_fix", "failed"]
    round: int
    reviewer: str | None


class PlannedTaskJson(TypedDict):
    name: str
    after: list[str]
    session: str | None
    status: Literal["waiting", "running", "asking", "stopped", "landed", "failed", "blocked", "skipped"]


class PlanJson(TypedDict):
    status: Literal["draft", "running", "blocked", "finished"]
    tasks: list[PlannedTaskJson]
    revision: int
    cost: float


class PublishedJson(TypedDict):
    remote: str
    branch: str
    commit: str


class PullRequestJson(TypedDict):
    number: int
    url: str
    state: Literal["open", "draft", "merged", "closed"]
    checks: Literal["pending", "passed", "failed"] | None
    review: Literal["required", "approved", "changes_requested"] | None
    failed: list[str]
    comments: int


class StaleJson(TypedDict):
    since: str | None
    reason: str
    machine: str | None


class RowJson(TypedDict):
    """A session as clients see it: the fields of `Row`, which docs/reference/commands.md explains."""

    id: str
    name: str
    state: StateName
    process: Literal["alive", "exited"]
    pid: int | None
    summary: str
    question: str | None
    options: list[str] | None
    error: str | None
    last_text: str | None
    pending: int
    cwd: str
    project: str
    worktree: WorktreeJson | None
    session_file: str | None
    session_id: str | None
    model: str | None
    agent: str | None
    parent: str | None
    tags: list[str]
    pinned: bool
    unread: bool
    archived: bool
    usage: UsageJson
    created_at: str
    updated_at: str
    dialog: DialogJson | None
    unsent: list[str]
    notes: list[str]
    flags: list[str]
    refs: list[str]
    changes: ChangesJson | None
    check: CheckJson | None
    overlaps: list[str]
    conflicts: list[str]
    activity: str | None
    command: str | None
    output_file: str | None
    exit_status: int | None
    after: list[str]
    has_run: bool
    only_reads: bool
    hosted: bool
    attached: bool
    sandbox: bool
    fenced: bool
    landing: LandingJson | None
    ports: PortsJson | None
    attempt: AttemptJson | None
    launch: LaunchJson | None
    limit: LimitJson | None
    retry_at: str | None
    background: list[str]
    notices: list[str]
    extensions: ExtensionsJson | None
    waiting: WaitingJson | None
    marked_done: bool
    revertible: bool
    review: ReviewStatusJson | None
    reviews: str | None
    plan: PlanJson | None
    task: str | None
    published: PublishedJson | None
    pushed: bool
    behind: int
    incoming: int
    pull_request: PullRequestJson | None
    stale: StaleJson | None
    stranger: bool
    machine: str | None
    kept: int
    forecast: ForecastJson | None
    badges: list[str]
