"""What the actor of a session's repository reports about its worktree and its landing."""

from attrs import frozen

from ...failure import Failure
from ...worktree import Changes, LandedSeed, Worktree
from ..parts.comparison import Basis
from ..parts.landing import LandedWork, Landing


@frozen
class WorktreeReady:
    """The session's worktree has been made. `note` is a remark on that for its row."""

    worktree: Worktree
    note: str | None


@frozen
class LandingChanged:
    """The session's merge has come to stand differently."""

    landing: Landing
    # The key of the request that this is the end of, and the refusal that it was answered with.
    key: str | None = None
    refusal: Failure | None = None


@frozen
class SentBack:
    """The session's work was turned back, and it is to put that right. A repeated `key` does nothing."""

    key: str
    instructions: str


@frozen
class Landed:
    """The work in the session's worktree is on the target branch."""

    landing: Landing
    # None if the target had all of it already.
    work: LandedWork | None = None
    # The session's base and its last commit, if it was the user who had landed those.
    by_hand: LandedWork | None = None
    # What the target gained. The row's last count may be from before an edit.
    changes: Changes | None = None


@frozen
class WorkGivenBack:
    """The target no longer has the session's work, which is on the session's own branch again."""

    landing: Landing
    # The commit that the work is now counted from.
    base: str


@frozen
class WorktreeKept:
    """The worktree stays after all, as it holds more than was merged or someone uses it."""

    # It may hold work that was not merged.
    has_more_work: bool


@frozen
class SeedsLanded:
    """Work that the worktree has in common with others has reached the target, or has been taken back."""

    seeds: tuple[LandedSeed, ...]


@frozen
class Retargeted:
    """The branch that the worktree came from has been merged, so its work goes where that went."""

    source: str
    target: str | None


@frozen
class Published:
    """A commit or a push that a person asked for is over. Each field is a sentence for the row."""

    pushed: str | None = None
    failure: str | None = None


@frozen
class Compared:
    """The session's work has been compared with its target. The fields are those of `Comparison`."""

    basis: Basis
    conflicts: tuple[str, ...] = ()
    arrived_in: str | None = None
    shared: str | None = None


@frozen
class LandingRewritten:
    """The user has rewritten the target, which has the session's landed work in another commit now."""

    work: LandedWork
    commit: str


@frozen
class LandingLost:
    """The user has rewritten the target, which no longer has all of the session's landed work."""

    work: LandedWork
    # The commit from which the session's own branch has that work. None if the branch does not have it.
    base: str | None


RepositoryEvent = (
    WorktreeReady | LandingChanged | SentBack | Landed | WorkGivenBack | WorktreeKept | Retargeted
    | SeedsLanded | Published | Compared | LandingRewritten | LandingLost
)  # fmt: skip
