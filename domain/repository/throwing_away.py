"""The operation that removes a reviewer's worktree with whatever it did there, and leaves its row."""

from attrs import frozen

from .operations import DONE, FAILED, SKIP, Needs, Operation, OperationStep, Rule

_THROWING_AWAY = {
    OperationStep.SET_ASIDE: Rule(
        Needs.WORKTREE,
        {DONE: OperationStep.UNREGISTER, SKIP: OperationStep.REPORT, FAILED: OperationStep.REPORT},
    ),
    OperationStep.UNREGISTER: Rule(
        Needs.WORKTREE | Needs.WORKTREE_LIST, {DONE: OperationStep.DELETE, FAILED: OperationStep.DELETE}
    ),
    OperationStep.DELETE: Rule(Needs.WORKTREE, {DONE: OperationStep.REPORT, FAILED: OperationStep.REPORT}),
    OperationStep.REPORT: Rule(Needs.WORKTREE, {DONE: None, FAILED: OperationStep.REPORT}),
}


@frozen(kw_only=True)
class ThrowingAway(Operation):
    RULES = _THROWING_AWAY

    kind: str = "throwing away"
    step: OperationStep = OperationStep.SET_ASIDE
    is_set_aside: bool = False

    @property
    def verb(self) -> str:
        return "clean-up"
