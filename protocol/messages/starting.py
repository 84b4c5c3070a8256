"""The requests that start sessions, and those that prepare for a start."""

from attrs import frozen

from ...domain.scheduling.tasks import Task
from ..results import (
    CheckoutJson,
    ModelsJson,
    RowJson,
    SetUpOfferJson,
)
from .base import Request


@frozen
class Dispatch(Request[RowJson]):
    """Starts a session."""

    task: Task


@frozen
class DispatchMany(Request[list[RowJson]]):
    """Starts a session for each task, queued in this order. If one is refused, all are."""

    tasks: tuple[Task, ...]
    # They are attempts at one task: each gets a worktree at the same commit, and one can be picked.
    as_rivals: bool = False


@frozen
class DispatchEach(Request[RowJson]):
    """Starts the task once for each item, or for none, and answers with the first row."""

    task: Task
    # Each item, by the id that its session is to have.
    items: dict[str, str]


@frozen
class Fork(Request[RowJson]):
    """Copies a session's conversation and work into a new row with this `id`."""

    session: str
    id: str
    name: str | None = None
    prompt: str | None = None
    # It gets them as they were after the run with this number.
    at: int | None = None


@frozen
class Prewarm(Request[None]):
    """Starts a Pi for a task or a reply that is being typed. With neither, lets this client's spare go.

    For a task that would get a worktree, that is checked out first.
    """

    task: Task | None = None
    session: str | None = None


@frozen
class ListModels(Request[ModelsJson]):
    cwd: str


@frozen
class ListAgents(Request[dict[str, str]]):
    """Answers with each agent's description, by its name."""

    cwd: str


@frozen
class DescribeCheckout(Request[CheckoutJson]):
    cwd: str


@frozen
class OfferSetUp(Request[SetUpOfferJson | None]):
    """Answers with the set-up to offer for the repository that `cwd` is in, or None if there is none to."""

    cwd: str


@frozen
class SaveSetUp(Request[None]):
    """Sets the set-up command of the repository that `cwd` is in. An empty one records a no."""

    cwd: str
    command: str
