"""The requests that bring a session's work out of its worktree: by a merge, or by a push."""

from dataclasses import field
from typing import Literal, TypedDict

from ..domain.session.commands import Merge
from .request import Request
from .rows import ChangesJson, RowJson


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


class MergeOutcomeJson(TypedDict):
    """What became of one of several sessions that were to be merged."""

    # As it was asked for.
    session: str
    # None if there is no such session.
    row: RowJson | None
    # The `error`, `code` and `details` of its refusal, if it was refused or turned back.
    refusal: dict[str, object] | None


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
    # The remote branch that a pull request would go into, and agent-board.deliver if the user has set that.
    upstream: str | None
    deliver: Literal["merge", "pr"] | None


class MergeMany(Request[list[MergeOutcomeJson]], reach="home"):
    """Queues sessions in this order, to be checked together. One that is refused holds up no other."""

    sessions: tuple[str, ...]
    merge: Merge = field(default_factory=Merge)


class PreviewLanding(Request[LandingPreviewJson], confined="reads"):
    """Answers with what a merge of the session would bring to its target now."""

    session: str


class ListChecks(Request[ChecksJson], confined="reads", reach="hub"):
    """Answers with the checks that a merge of the session would have to pass."""

    session: str


class SaveCheck(Request[None], reach="hub"):
    """Sets the check of the session's repository. An empty command records that it is to have none."""

    session: str
    command: str


class Check(Request[CheckResultJson]):
    """Runs a session's check now, and answers when that is over. A check that fails is no refusal."""

    session: str


class Commit(Request[CommitJson], reach="home"):
    """Commits what is pending in a session's worktree. Without a message, it has the suggested one."""

    session: str
    message: str | None = None


class Push(Request[PushJson], reach="home"):
    """Commits what is pending, and pushes the session's branch alone."""

    session: str
    remote: str | None = None
    # Even if its commits hold more than `diff` shows.
    as_is: bool = False
    message: str | None = None
