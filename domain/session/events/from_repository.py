"""What the actor of a session's repository reports about its worktree and its landing."""

from attrs import frozen

from ...worktree import Worktree
from ..parts.work import Landing


@frozen
class WorktreeReady:
    """The session's worktree has been made. `note` is a remark on that for its row."""

    worktree: Worktree
    note: str | None


@frozen
class LandingChanged:
    """The session's merge has come to stand differently."""

    landing: Landing
    # The key of the request to merge, once that has taken effect.
    key: str | None = None


@frozen
class Conflicted:
    """The session's merge met a conflict, which it is to resolve. A repeated `key` does nothing."""

    key: str
    target: str
    files: tuple[str, ...]
    # The conflict is in its worktree already.
    started: bool


@frozen
class Landed:
    """The work in the session's worktree is on the target branch."""

    landing: Landing


@frozen
class WorktreeKept:
    """The worktree stays after all, as it holds more than was merged or someone uses it."""

    # It may hold work that was not merged.
    has_more_work: bool


@frozen
class Retargeted:
    """The branch that the worktree came from has been merged, so its work goes where that went."""

    source: str
    target: str | None


RepositoryEvent = WorktreeReady | LandingChanged | Conflicted | Landed | WorktreeKept | Retargeted
