"""The operation that runs a plan's `accept` on the tip of its branch, as a landing's check is run."""

from attrs import frozen

from ..errors import Code
from ..failure import Failure
from ..worktree import Worktree
from .offers import CheckCommand
from .operations import DONE, FAILED, Needs, Operation, OperationStep, Rule, StepOutcome

_ACCEPTING = {
    OperationStep.SELECT: Rule(
        Needs.NOTHING,
        {
            DONE: OperationStep.REPORT,
            StepOutcome.NOWHERE_TO_CHECK: OperationStep.REGISTER,
            FAILED: OperationStep.REPORT,
        },
        stoppable=True,
    ),
    OperationStep.REGISTER: Rule(
        Needs.WORKTREE_LIST, {DONE: OperationStep.SELECT, FAILED: OperationStep.REPORT}
    ),
    OperationStep.REPORT: Rule(Needs.NOTHING, {DONE: None, FAILED: OperationStep.REPORT}),
}


@frozen(kw_only=True)
class Accepting(Operation):
    RULES = _ACCEPTING

    kind: str = "accepting"
    step: OperationStep = OperationStep.SELECT
    worktree: Worktree
    # That of the plan's `Acceptance`.
    number: int
    check: CheckCommand
    has_passed: bool = False
    output: str = ""

    @property
    def worktrees(self) -> tuple[Worktree, ...]:
        """It reads a commit, and leaves the plan's own worktree alone."""
        return ()

    def interruption(self, cause: str) -> Failure:
        return Failure(f"It was cut short, as {cause}.", Code.INTERRUPTED)
