"""The operation behind `discard`."""

from collections.abc import Sequence

from attrs import frozen

from ..review.discarding import Discarded, DiscardPlan, DiscardRequest
from ..worktree import Worktree
from .merging import require_not_queued
from .operations import DONE, FAILED, SKIP, Needs, Operation, OperationStep, Rule

# No file changes until the plan is stored, and from then on a stop does not leave the files half written.
_DISCARDING = {
    OperationStep.EXAMINE: Rule(
        Needs.WORKTREE, {DONE: OperationStep.REWRITE, SKIP: None, FAILED: None}, stoppable=True
    ),
    OperationStep.REWRITE: Rule(Needs.WORKTREE, {DONE: OperationStep.REPORT, FAILED: OperationStep.REPORT}),
    OperationStep.REPORT: Rule(Needs.WORKTREE, {DONE: None, FAILED: None}),
}


@frozen(kw_only=True)
class Discarding(Operation):
    """Takes files or a hunk out of a worktree's work, or brings back what was taken out last."""

    RULES = _DISCARDING

    kind: str = "discarding"
    step: OperationStep = OperationStep.EXAMINE
    worktree: Worktree
    request: DiscardRequest
    plan: DiscardPlan | None = None
    outcome: Discarded | None = None

    @property
    def verb(self) -> str:
        return "undo" if self.request.undo else "discard"

    def require_room(self, others: Sequence[Operation]) -> None:
        require_not_queued(self.worktree, self.verb, others)

    def explain(self, cause: str) -> str:
        if self.outcome:
            return f"Not all files could be written: {cause}. Their changes are kept at {self.outcome.ref}."
        return f"No file was changed: {cause}. Put that right, then {self.verb} again."
