"""How a session's work compares with its target, and how its landing there stands."""

from typing import Literal

from attrs import frozen

from ...failure import Failure
from ...worktree import CheckResult


@frozen
class Landing:
    """How a session's latest merge stands."""

    status: Literal["queued", "checking", "landed", "conflict", "failed", "reverted"]
    # The commit that brought the work to the target, or that reverted it.
    commit: str | None = None
    # What happened, as sentences for a person. After a failed check, the end of its output follows.
    reason: str | None = None
    # Its place in its target's queue, from 1, for as long as it is in that.
    position: int | None = None
    # For work that was turned back: whether its session could put that right, or has been asked to.
    # None if the cause is not in the work, or if there is no model to ask.
    resolution: Literal["possible", "sent_back"] | None = None
    # Two parts of `reason`: what happened, without advice on a verb's flags, and the check's output.
    cause: str | None = None
    output: str | None = None
    # The user took the work to the target, so a merge would only remove the worktree.
    by_hand: bool = False


@frozen
class Forecast:
    """Whether the session's work would land together with all that is ready for the same target."""

    status: Literal["passes", "fails", "conflict"]
    # A sentence for a person. After a failed check, the end of its output follows.
    reason: str


@frozen
class LandedWork:
    """The target's commit just before a session's work landed, and the one that has the work."""

    before: str
    after: str
    # The newest commit of the target's upstream that release 0.2.0 brought along. An unmerge leaves that.
    upstream: str | None = None


@frozen
class MergeRecord:
    """What is remembered of a session's merges beyond what its row shows."""

    # The key of the latest request to merge or unmerge that is over, and its refusal if it met one.
    # Repeating that request gets the same answer and does nothing.
    key: str | None = None
    refusal: Failure | None = None
    # The latest landing that changed the target, unless the row has been given that work back.
    landed: LandedWork | None = None
    # How many runs had ended when its work last landed, whether or not that changed the target.
    landed_after: int | None = None


@frozen
class QueuePlace:
    """What a row shows while it is in a landing queue. It comes from the queue, and is not stored."""

    landing: Landing
    # The check that is running on its work, combined with the target.
    check: CheckResult | None = None


@frozen
class Basis:
    """All that a comparison depends on. For as long as this stays the same, so does its result."""

    # The value of `Comparison.edits`.
    edits: int
    base: str | None
    # The commits that the two branches are at. None for a branch that is gone.
    target_tip: str | None
    branch_tip: str | None
    # The session is at rest and has work of its own, so it makes sense to look for that in the target.
    may_have_landed: bool
    # Where the remote branch that it pushes to was last seen.
    pushed_tip: str | None = None


@frozen
class Comparison:
    """What was found when the work and the target were last compared."""

    # Counts the times that the session's files may have changed.
    edits: int = 0
    basis: Basis | None = None
    # The files that would conflict if the work were merged now.
    conflicts: tuple[str, ...] = ()
    # The commit of the target with which the work arrived there, other than by our own merge.
    arrived_in: str | None = None
    # The newest commit that its branch and the target both have, unless that is its base.
    shared: str | None = None
    # How many commits it lacks of its target, and of the remote branch that it pushes to.
    behind: int = 0
    incoming: int = 0
    # That remote branch has all its work.
    is_pushed: bool = False
    # Where the session's branch was last seen, for when the user deletes it after landing it.
    last_commit: str | None = None
    # A landing on another session's branch, which has been merged since. That session answers for it now.
    passed_on: LandedWork | None = None
    # Work that the user landed by hand, and whose worktree the latest merge only removed.
    tidied_up: LandedWork | None = None
