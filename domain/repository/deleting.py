"""The operation that deletes the folders which a merge or a purge has set aside, however long that takes."""

from attrs import frozen

from ..worktree import Worktree
from .operations import DONE, FAILED, Needs, Operation, OperationStep, Rule

_DELETING = {OperationStep.DELETE: Rule(Needs.NOTHING, {DONE: None, FAILED: None})}


@frozen(kw_only=True)
class Deleting(Operation):
    RULES = _DELETING

    kind: str = "deleting"
    step: OperationStep = OperationStep.DELETE
    worktree: Worktree
    # The id of the merge. After a purge, all goes that was ever set aside of the worktree.
    set_aside_by: str | None = None

    @property
    def worktrees(self) -> tuple[Worktree, ...]:
        """What it deletes is no worktree any more."""
        return ()
