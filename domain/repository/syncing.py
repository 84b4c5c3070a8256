"""The operation behind `sync`, which merges others' commits into a worktree."""

from collections.abc import Sequence

from attrs import frozen

from ..worktree import Target, Worktree
from .merging import require_not_queued
from .operations import DONE, FAILED, Needs, Operation, OperationStep, Rule

# A second merge finds nothing new, or the conflict that the first has left open.
_SYNCING = {
    OperationStep.COMMIT: Rule(
        Needs.WORKTREE, {DONE: OperationStep.REPORT, FAILED: OperationStep.REPORT}, stoppable=True
    ),
    OperationStep.REPORT: Rule(Needs.WORKTREE, {DONE: None, FAILED: None}),
}


@frozen
class TakenIn:
    """What was new on one branch."""

    source: Target
    commits: int
    conflicts: tuple[str, ...] = ()
    # Others' commits that the remote has dropped, and that the work was to be moved off.
    dropped: tuple[str, ...] = ()


@frozen(kw_only=True)
class Syncing(Operation):
    RULES = _SYNCING

    kind: str = "syncing"
    step: OperationStep = OperationStep.COMMIT
    worktree: Worktree
    sources: tuple[Target, ...] = ()
    # Or a commit that has all its work, and that has arrived upstream.
    catches_up_with: str | None = None
    # A conflict may be given to the session.
    may_send_back: bool = True
    taken: tuple[TakenIn, ...] = ()

    @property
    def verb(self) -> str:
        return "sync"

    @property
    def conflict(self) -> TakenIn | None:
        return next((each for each in self.taken if each.conflicts), None)

    def require_room(self, others: Sequence[Operation]) -> None:
        require_not_queued(self.worktree, self.verb, others)

    def explain(self, cause: str) -> str:
        return f"It could not be brought up to date: {cause}. Put that right, then sync again."
