"""What a session knows about the landing of its work on the target branch."""

from typing import Literal

from attrs import frozen

from ...failure import Failure
from ...worktree import Check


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


@frozen
class QueuePlace:
    """What a row shows while it is in a landing queue. It comes from the queue, and is not stored."""

    landing: Landing
    # The check that is running on its work, combined with the target.
    check: Check | None = None
