"""The requests that start sessions, and those that prepare for a start."""

from typing import TypedDict

from ..domain.task import Task
from .request import Request
from .rows import RowJson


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


class SetUpOfferJson(TypedDict):
    """The set-up command that a repository's lock files imply, and the check that its tests do."""

    command: str | None
    lock_files: list[str]
    check: str | None


class Dispatch(Request[RowJson], confined="acts"):
    """Starts a session."""

    task: Task


class DispatchMany(Request[list[RowJson]], confined="acts"):
    """Starts a session for each task, queued in this order. If one is refused, all are."""

    tasks: tuple[Task, ...]
    # They are attempts at one task: each gets a worktree at the same commit, and one can be picked.
    as_rivals: bool = False


class DispatchEach(Request[RowJson], confined="acts"):
    """Starts the task once for each item, or for none, and answers with the first row."""

    task: Task
    # Each item, by the id that its session is to have.
    items: dict[str, str]


class OnceJson(TypedDict):
    # For each task, the id of its session, which may be an earlier one that has been purged since.
    ids: list[str]
    purged: list[str]
    # The first row that was started now, and how many were.
    first: RowJson | None
    started: int


class DispatchOnce(Request[OnceJson], confined="acts"):
    """Starts those of the tasks whose key, `once`, no session has ever had. Tasks with one key are rivals."""

    tasks: tuple[Task, ...]
    # With these, the one task is for each item, as in `DispatchEach`.
    items: dict[str, str] | None = None
    as_rivals: bool = False


class Fork(Request[RowJson], confined="acts"):
    """Copies a session's conversation and work into a new row with this `id`."""

    session: str
    id: str
    name: str | None = None
    prompt: str | None = None
    # It gets them as they were after the run with this number.
    at: int | None = None


class Prewarm(Request[None], in_passing=True):
    """Starts a Pi for a task or a reply that is being typed. With neither, lets this client's spare go.

    For a task that would get a worktree, that is checked out first.
    """

    task: Task | None = None
    session: str | None = None


class ListModels(Request[ModelsJson], in_passing=True):
    cwd: str


class ListAgents(Request[dict[str, str]], confined="reads", in_passing=True):
    """Answers with each agent's description, by its name."""

    cwd: str


class DescribeCheckout(Request[CheckoutJson], in_passing=True):
    cwd: str


class OfferSetUp(Request[SetUpOfferJson | None], in_passing=True):
    """Answers with what to offer for the repository that `cwd` is in, or None if there is nothing to."""

    cwd: str


class SaveSetUp(Request[None]):
    """Sets the set-up command and the check of the repository that `cwd` is in. An empty one records a no."""

    cwd: str
    command: str | None = None
    check: str | None = None
