"""How the work in a session's worktree compares with its target branch."""

from attrs import frozen

from .landing import LandedWork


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
    # Where the session's branch was last seen, for when the user deletes it after landing it.
    last_commit: str | None = None
    # A landing on another session's branch, which has been merged since. That session answers for it now.
    passed_on: LandedWork | None = None
    # Work that the user landed by hand, and whose worktree the latest merge only removed.
    tidied_up: LandedWork | None = None
