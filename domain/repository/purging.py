"""The operation that removes a row for good."""

from attrs import frozen

from .deleting import Deleting
from .operations import DONE, FAILED, SKIP, Needs, Operation, OperationStep, Rule

# It looks first, so that a refusal changes nothing, and again as it removes: the session may have written
# until it was stopped.
_PURGING = {
    OperationStep.INSPECT: Rule(Needs.WORKTREE, {DONE: OperationStep.STOP, SKIP: None, FAILED: None}),
    OperationStep.STOP: Rule(Needs.NOTHING, {DONE: OperationStep.SET_ASIDE, SKIP: None, FAILED: None}),
    OperationStep.SET_ASIDE: Rule(
        Needs.WORKTREE,
        {DONE: OperationStep.UNREGISTER, SKIP: OperationStep.DELETE, FAILED: OperationStep.REPORT},
    ),
    OperationStep.UNREGISTER: Rule(
        Needs.WORKTREE | Needs.WORKTREE_LIST, {DONE: OperationStep.DELETE, FAILED: OperationStep.REPORT}
    ),
    OperationStep.DELETE: Rule(
        Needs.WORKTREE, {DONE: OperationStep.FORGET_ROW, FAILED: OperationStep.REPORT}
    ),
    OperationStep.FORGET_ROW: Rule(
        Needs.WORKTREE, {DONE: OperationStep.FORGET_FILES, FAILED: OperationStep.REPORT}
    ),
    OperationStep.FORGET_FILES: Rule(Needs.NOTHING, {DONE: None, FAILED: None}),
    OperationStep.REPORT: Rule(Needs.NOTHING, {DONE: None, FAILED: None}),
}


@frozen(kw_only=True)
class Purging(Operation):
    """Removes a row and its files, or neither."""

    RULES = _PURGING

    kind: str = "purging"
    step: OperationStep = OperationStep.INSPECT
    force: bool = False
    # It only refuses if a purge would.
    only_looks: bool = False
    session_file: str
    owns_file: bool

    @property
    def verb(self) -> str:
        return "purge"

    def sequel(self) -> Operation | None:
        if self.step is not OperationStep.FORGET_FILES or self.worktree is None:
            return None
        return Deleting(id=f"{self.id}-files", session=self.session, worktree=self.worktree)

    def instead_of(self, following: OperationStep | None) -> OperationStep | None:
        return None if self.only_looks else following

    def explain(self, cause: str) -> str:
        return f"{self.session} could not be purged: {cause}. Put that right, then purge it again."
