"""The requests that clients make of the supervisor.

Each request names the type of its result, so `ask(Show(...))` is known to return a `RowJson`.
docs/protocol.md describes the same for other programs.
"""

import re
from typing import Any, Literal, Protocol

import attrs
from attrs import frozen

from ..domain.environment import Environment
from ..domain.review.discarding import DiscardRequest
from ..domain.scheduling.tasks import Task
from ..domain.session.commands import Command, Merge
from ..domain.team.record import TeamRequest
from . import everyday
from .frames import Askable, Result
from .frames import Json as Json
from .frames import new_id as new_id
from .results import (
    AdoptableJson,
    ChangesJson,
    CheckoutJson,
    CheckResultJson,
    ChecksJson,
    CommitJson,
    ImportJson,
    LandingPreviewJson,
    MergeOutcomeJson,
    ModelsJson,
    PickJson,
    PushJson,
    RecapJson,
    RowJson,
    RunJson,
    SearchHitJson,
    SetUpOfferJson,
    SpendingJson,
    StartedCardJson,
    TeamResult,
)
from .review_results import CommentJson, DiscardJson, ReviewJson


@frozen
class Request(Askable[Result]):
    """The base of every request."""

    def as_json(self) -> Json:
        # Not with cattrs, whose import would slow every verb.
        return attrs.asdict(self) | {"type": tag(type(self))}


class Ask(Protocol):
    """A function that sends a request, and returns its result or raises its `Refusal`."""

    async def __call__(self, request: Request[Result], /) -> Result: ...


@frozen
class Hello(Request[None]):
    """Must be first on a connection. Sessions that the client dispatches run in this environment."""

    environment: Environment

    def as_json(self) -> Json:
        return everyday.hello(self.environment).as_json()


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
class PickAttempt(Request[PickJson]):
    """Keeps this attempt, restoring it if need be, and archives its rivals."""

    session: str


@frozen
class Act(Request[RowJson]):
    """Gives a session a command, and answers with the session as it is afterwards."""

    session: str
    command: Command

    def as_json(self) -> Json:
        command = attrs.asdict(self.command) | {"type": tag(type(self.command))}
        return super().as_json() | {"command": command}


@frozen
class MergeMany(Request[list[MergeOutcomeJson]]):
    """Queues sessions in this order, to be checked together. One that is refused holds up no other."""

    sessions: tuple[str, ...]
    merge: Merge = attrs.Factory(Merge)


@frozen
class Purge(Request[None]):
    """Removes a session and its files for good."""

    session: str
    force: bool = False


@frozen
class Show(Request[RowJson]):
    session: str


@frozen
class Watch(Request[None]):
    """Pushes these sessions, or all that are not deleted, now and whenever they change."""

    sessions: tuple[str, ...] | None = None
    archived: bool = False
    cards: bool = False
    # Also pushes what has been spent today.
    today: bool = False


@frozen
class Usage(Request[list[SpendingJson]]):
    """Answers with what has been spent since a time in seconds since the epoch, purged rows included."""

    by: Literal["day", "model", "project", "tag"] = "day"
    since: float = 0


@frozen
class Recap(Request[RecapJson]):
    """Answers with what has happened since a time in seconds since the epoch."""

    since: float


@frozen
class ListModels(Request[ModelsJson]):
    cwd: str


@frozen
class Diff(Request[str]):
    """Answers with all that a session has changed, as a patch. With `run`, what that run alone did."""

    session: str
    run: int | None = None


@frozen
class ExportDiff(Request[str]):
    """Answers with the path of a file that has all of that patch, and lasts until the client hangs up."""

    session: str
    # It is for `git apply`. Otherwise it is for a person, and has no binary files.
    exact: bool = True
    run: int | None = None
    # Only what is new since the person last looked.
    unseen: bool = False


@frozen
class CountChanges(Request[ChangesJson]):
    """Answers with the counts of that patch, for every file in it."""

    session: str
    run: int | None = None
    unseen: bool = False


@frozen
class ListRuns(Request[list[RunJson]]):
    """Answers with the session's runs that have ended, oldest first."""

    session: str


@frozen
class Check(Request[CheckResultJson]):
    """Runs a session's check now, and answers when that is over. A check that fails is no refusal."""

    session: str


@frozen
class Commit(Request[CommitJson]):
    """Commits what is pending in a session's worktree. Without a message, that is the session's name."""

    session: str
    message: str | None = None


@frozen
class Push(Request[PushJson]):
    """Commits what is pending, and pushes the session's branch alone."""

    session: str
    remote: str | None = None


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
class Follow(Request[None]):
    """Pushes what this session is writing as it comes, in place of any other's. None ends that."""

    session: str | None


@frozen
class Search(Request[list[SearchHitJson]]):
    text: str


@frozen
class Adopt(Request[RowJson]):
    """Puts an existing Pi session file on the board, as a row with this `id`."""

    id: str
    file: str
    name: str | None = None
    prompt: str | None = None
    # Its run was stopped between steps, and should go on.
    carry_on: bool = False
    # It goes on in place, so it can't be confined. This accepts that, whatever the settings say.
    unconfined: bool = False


@frozen
class ListAdoptable(Request[list[AdoptableJson]]):
    pass


@frozen
class Import(Request[ImportJson]):
    """Takes over the rows in a store of the Node extension pi-agent-board."""

    folder: str
    # As for `Adopt`.
    unconfined: bool = False


@frozen
class Remember(Request[None]):
    """Stores a value of the board's own, such as a draft. None forgets it."""

    key: str
    value: Any


@frozen
class Recall(Request[dict[str, object]]):
    """Answers with all that `Remember` has stored, by key."""


@frozen
class ListAgents(Request[dict[str, str]]):
    """Answers with each agent's description, by its name."""

    cwd: str


@frozen
class DescribeCheckout(Request[CheckoutJson]):
    cwd: str


@frozen
class PreviewLanding(Request[LandingPreviewJson]):
    """Answers with what a merge of the session would bring to its target now."""

    session: str


@frozen
class ListChecks(Request[ChecksJson]):
    """Answers with the checks that a merge of the session would have to pass."""

    session: str


@frozen
class SaveCheck(Request[None]):
    """Sets the check of the session's repository. An empty command records that it is to have none."""

    session: str
    command: str


@frozen
class OfferSetUp(Request[SetUpOfferJson | None]):
    """Answers with the set-up to offer for the repository that `cwd` is in, or None if there is none to."""

    cwd: str


@frozen
class SaveSetUp(Request[None]):
    """Sets the set-up command of the repository that `cwd` is in. An empty one records a no."""

    cwd: str
    command: str


@frozen
class Teamwork(Request[TeamResult]):
    """Acts on the team of the repository that `cwd` is in. Clients build it with team_actions.py."""

    cwd: str
    request: TeamRequest


@frozen
class StartCard(Request[StartedCardJson]):
    """Dispatches a session with this `id` to hold a card and carry it through its phases."""

    cwd: str
    card: int
    id: str
    check: str | None = None
    model: str | None = None
    thinking: str | None = None
    trust: bool = False


@frozen
class Prewarm(Request[None]):
    """Starts a Pi for a task or a reply that is being typed. With neither, lets this client's spare go.

    For a task that would get a worktree, that is checked out first.
    """

    task: Task | None = None
    session: str | None = None


@frozen
class ReadReview(Request[ReviewJson]):
    """Answers with a session's work as the review view shows it."""

    session: str
    # Only what is new since the person last looked. None leaves that to the supervisor.
    unseen: bool | None = None
    # Only what the run with this number did.
    run: int | None = None


@frozen
class ReadHunks(Request[str]):
    """Answers with the next page of a review's text, from an offset on."""

    session: str
    before: str
    after: str
    start: int


@frozen
class ReadFile(Request[str]):
    """Answers with a file as one of a review's trees has it."""

    session: str
    tree: str
    path: str


@frozen
class MarkFiles(Request[None]):
    """Marks files as read in the version that a tree has, or takes their marks away."""

    session: str
    base: str
    tree: str
    paths: tuple[str, ...]
    read: bool = True


@frozen
class AddComment(Request[CommentJson]):
    """Stores a comment on some lines, or without `line` on a whole file."""

    session: str
    key: str
    path: str
    text: str
    line: int | None = None
    end_line: int | None = None
    # The lines are ones that the session removed.
    removed: bool = False
    # The tree in which the lines are counted, if not the files as they are now.
    tree: str | None = None


@frozen
class EditComment(Request[None]):
    session: str
    number: int
    text: str


@frozen
class RemoveComment(Request[None]):
    session: str
    number: int


@frozen
class ListComments(Request[list[CommentJson]]):
    """Answers with the unsent comments, and with `sent` those that were sent last too."""

    session: str
    sent: bool = False


@frozen
class SendComments(Request[int]):
    """Makes one reply of the unsent comments, and answers with their number."""

    session: str
    key: str
    # The tree that the person was looking at, if not the files as they are now.
    shown: str | None = None


@frozen
class Discard(Request[DiscardJson]):
    """Takes files or a hunk out of a session's worktree, or undoes that."""

    session: str
    what: DiscardRequest


# What the supervisor may be sent. A `match` over this union is checked for missing cases.
AnyRequest = (
    Hello
    | Dispatch
    | DispatchMany
    | DispatchEach
    | PickAttempt
    | Act
    | MergeMany
    | Purge
    | Show
    | Watch
    | Usage
    | Recap
    | ListModels
    | Diff
    | ExportDiff
    | CountChanges
    | ListRuns
    | Check
    | Commit
    | Push
    | Fork
    | Follow
    | Search
    | Adopt
    | ListAdoptable
    | Import
    | Remember
    | Recall
    | ListAgents
    | DescribeCheckout
    | PreviewLanding
    | ListChecks
    | SaveCheck
    | OfferSetUp
    | SaveSetUp
    | Teamwork
    | StartCard
    | Prewarm
    | ReadReview
    | ReadHunks
    | ReadFile
    | MarkFiles
    | AddComment
    | EditComment
    | RemoveComment
    | ListComments
    | SendComments
    | Discard
)


def tag(kind: type) -> str:
    """Returns the `type` field of a request or command: "mark_done" for `MarkDone`."""
    return re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower()
