"""The JSON that the supervisor answers and pushes, as types.

They are TypedDicts so that a verb can read the JSON as it arrives: building objects from it needs cattrs,
whose import would slow every verb. A test holds them to what a real supervisor sends.
"""

from typing import Literal, TypedDict

from ..domain.session.parts.dialog import DialogKind
from ..domain.team.vocabulary import Lane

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


class CheckResultJson(TypedDict):
    """How a check went that was asked for. `id` is the session's."""

    id: str
    command: str
    status: Literal["passed", "failed"]
    exit_status: int
    output: str


class CommitJson(TypedDict):
    """A session's branch, and the commit at its tip."""

    id: str
    branch: str
    commit: str
    # False if nothing was pending.
    committed: bool
    # The first 1,000 of the files that it committed.
    files: list[str]


class PushJson(CommitJson):
    remote: str
    # False if the remote had that commit on the branch already.
    pushed: bool
    # Its unpushed commits were made one, as they held something that the work no longer has.
    folded: bool
    remote_said: str


class LandingJson(TypedDict):
    status: Literal["queued", "checking", "landed", "conflict", "failed", "reverted"]
    commit: str | None
    reason: str | None
    position: int | None
    resolution: Literal["possible", "sent_back"] | None


class PortsJson(TypedDict):
    first: int
    count: int


class SpendingJson(UsageJson):
    # A day, model, project or tag. None stands for what has no tag.
    key: str | None


class RecapJson(TypedDict):
    # How many sessions have come to each of the outcomes in domain/rows/recap.py.
    sessions: dict[str, int]
    seconds_limited: float
    cost: float


class LaunchJson(TypedDict):
    thinking: str | None
    check: str | None
    budget: float | None
    timeout: float | None


class AttemptJson(TypedDict):
    number: int
    rivals: list[str]
    seconds: float


class PickJson(TypedDict):
    """The attempt that was kept, and its rivals that are archived."""

    id: str
    archived: list[str]


class LimitJson(TypedDict):
    model: str
    until: str
    reason: str


class RowJson(TypedDict):
    """A session as clients see it: the fields of `Row`, which docs/commands.md explains."""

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


class RunJson(TypedDict):
    """A run that has ended. docs/history.md explains the fields."""

    run: int
    asked: str
    state: StateName
    began_at: str
    ended_at: str
    seconds: float
    model: str | None
    cost: float
    check: Literal["passed", "failed"] | None
    changes: ChangesJson | None
    commit: str | None
    git_dir: str | None
    error: str | None


class SurroundingsJson(TypedDict):
    """Where and with which variables a person's own program runs for a session."""

    cwd: str
    variables: dict[str, str]


class MergeOutcomeJson(TypedDict):
    """What became of one of several sessions that were to be merged."""

    # As it was asked for.
    session: str
    # None if there is no such session.
    row: RowJson | None
    # The `error`, `code` and `details` of its refusal, if it was refused or turned back.
    refusal: dict[str, object] | None


class SearchHitJson(RowJson):
    excerpt: str


class RowsFrame(TypedDict):
    """What is pushed to a client that watches: the sessions that changed, and the ids of purged ones."""

    rows: list[RowJson]
    removed: list[str]
    # Every session that was asked for has been sent at least once.
    complete: bool


class GreetingFrame(TypedDict):
    """What the supervisor says first on a connection."""

    version: str
    pid: int
    warnings: list[str]


class ModelsJson(TypedDict):
    """The models that Pi can use in a folder, each as provider/id."""

    default: str | None
    # Those that the user has chosen in Pi's `enabledModels`.
    scoped: list[str]
    models: list[str]


class CheckoutJson(TypedDict):
    """What the Start dialog needs to know about a directory."""

    # It is in a git repository that has a commit, so a task there can have a worktree.
    has_commit: bool
    # How many files are changed, staged or untracked.
    uncommitted: int
    # The repository's own check, from git config.
    check: str | None
    # The settings and git config would confine a session there.
    sandbox: bool


class LandingPreviewJson(TypedDict):
    """The fields of `LandingPreview`, which workspace/comparison/landing_preview.py explains."""

    changes: ChangesJson
    commit_count: int
    commits: list[str]
    has_uncommitted: bool
    is_fast_forward: bool


class ChecksJson(TypedDict):
    # The session's --check.
    own: str | None
    # This is empty if the user wants none, and null if they have not said.
    repository: str | None
    # For as long as they have not said, this is the check that the project seems to have.
    suggested: str | None


class SetUpOfferJson(TypedDict):
    """The set-up command that a repository's lock files imply."""

    command: str
    lock_files: list[str]


class AdoptableJson(TypedDict):
    """A Pi session that is not on the board."""

    file: str
    title: str
    cwd: str
    modified: float


class ImportJson(TypedDict):
    # The new rows' ids.
    imported: list[str]
    # For each row that was left out, its name and the reason.
    skipped: list[str]


class BriefCardJson(TypedDict):
    """A card without its long texts, as it is in a list."""

    number: int
    title: str
    lane: Lane
    holder: str | None
    offered_to: str | None
    plan_file: str
    reviewer: str | None
    verdict: Literal["PASS", "NEEDS_FIX", "none"] | None
    awaits: Literal["approve", "review"] | None
    signer: str
    repo: str


class CardJson(BriefCardJson):
    plan: str | None
    note: str | None


class StartedCardJson(CardJson):
    # The command that its work is checked with.
    check: str | None


class MemberJson(TypedDict):
    id: str
    name: str
    state: StateName
    cards: list[int]
    claims: list[str]
    lead: bool


# Written as a call, since `from` is a keyword.
MailJson = TypedDict("MailJson", {"from": str, "text": str, "sent_at": str})

# What a team request answers depends on its action: see team_actions.py.
TeamResult = CardJson | list[BriefCardJson] | list[MemberJson] | list[MailJson] | list[str] | str
