"""The operation behind `commit` and `push`."""

from collections.abc import Sequence

from attrs import frozen

from ..worktree import Worktree
from .merging import require_not_queued
from .operations import DONE, FAILED, SKIP, Needs, Operation, OperationStep, Rule

# A second commit finds nothing pending, and a second push nothing to send, so both can be repeated.
_PUBLISHING = {
    OperationStep.COMMIT: Rule(
        Needs.WORKTREE,
        {DONE: OperationStep.PUSH, SKIP: OperationStep.REPORT, FAILED: OperationStep.REPORT},
        stoppable=True,
    ),
    OperationStep.PUSH: Rule(
        Needs.WORKTREE, {DONE: OperationStep.REPORT, FAILED: OperationStep.REPORT}, stoppable=True
    ),
    OperationStep.REPORT: Rule(Needs.WORKTREE, {DONE: None, FAILED: None}),
}


@frozen(kw_only=True)
class Publishing(Operation):
    """Commits what is pending in a worktree, and with `pushes` then pushes its branch."""

    RULES = _PUBLISHING

    kind: str = "publishing"
    step: OperationStep = OperationStep.COMMIT
    worktree: Worktree
    message: str | None = None
    pushes: bool = False
    # It is part of the run with which a plan is set going, so that its tasks start from all that it has.
    is_for_plan: bool = False
    # The branch is to be pushed though its commits hold more than `diff` shows.
    as_is: bool = False
    # The one that was asked for, if any, and once the work is committed the one that was chosen.
    remote: str | None = None
    # The commit that holds all the work, whether that was made just now, and whether the remote lacked it.
    tip: str | None = None
    has_committed: bool = False
    has_pushed: bool = False
    has_folded: bool = False
    # The first of the files that it committed.
    files: tuple[str, ...] = ()
    remote_said: str = ""

    @property
    def verb(self) -> str:
        return "push" if self.pushes else "commit"

    def require_room(self, others: Sequence[Operation]) -> None:
        if not self.is_for_plan:
            require_not_queued(self.worktree, self.verb, others)

    def explain(self, cause: str) -> str:
        what = "committed" if self.step is OperationStep.COMMIT else "pushed"
        return f"Its work could not be {what}: {cause}. Put that right, then {self.verb} again."
