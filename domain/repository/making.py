"""The operations that make a worktree: for a session, or as a spare for a task that is still being typed."""

from attrs import frozen

from ..errors import Code
from ..failure import Failure
from ..worktree import Clash, Worktree
from .operations import DONE, FAILED, SKIP, Needs, Operation, OperationStep, Rule, StepOutcome

_MAKING = {
    OperationStep.EXAMINE: Rule(
        Needs.WORKTREE,
        {
            DONE: OperationStep.REGISTER,
            StepOutcome.SPARE_FOUND: OperationStep.TAKE_OVER,
            SKIP: OperationStep.RECORD_READY,
            FAILED: None,
        },
        stoppable=True,
        repeatable=False,
    ),
    # It does the work of SET_UP too. If it skips, the spare was of no use and has been set aside.
    OperationStep.TAKE_OVER: Rule(
        Needs.WORKTREE,
        {DONE: OperationStep.RECORD_READY, SKIP: OperationStep.REGISTER, FAILED: OperationStep.SET_ASIDE},
        stoppable=True,
        repeatable=False,
    ),
    OperationStep.REGISTER: Rule(
        Needs.WORKTREE | Needs.WORKTREE_LIST,
        {DONE: OperationStep.CHECK_OUT, FAILED: OperationStep.SET_ASIDE},
        stoppable=True,
        repeatable=False,
    ),
    OperationStep.CHECK_OUT: Rule(
        Needs.WORKTREE,
        {DONE: OperationStep.SET_UP, FAILED: OperationStep.SET_ASIDE},
        stoppable=True,
        repeatable=False,
    ),
    OperationStep.SET_UP: Rule(
        Needs.WORKTREE,
        {DONE: OperationStep.RECORD_READY, FAILED: OperationStep.SET_ASIDE},
        stoppable=True,
        repeatable=False,
    ),
    OperationStep.RECORD_READY: Rule(Needs.WORKTREE, {DONE: None, FAILED: OperationStep.RECORD_READY}),
    OperationStep.SET_ASIDE: Rule(
        Needs.WORKTREE, {DONE: OperationStep.UNREGISTER, FAILED: OperationStep.SET_ASIDE}
    ),
    OperationStep.UNREGISTER: Rule(
        Needs.WORKTREE | Needs.WORKTREE_LIST, {DONE: OperationStep.DELETE, FAILED: OperationStep.DELETE}
    ),
    OperationStep.DELETE: Rule(Needs.NOTHING, {DONE: None, FAILED: None}),
}


@frozen(kw_only=True)
class Making(Operation):
    """Gives a session a worktree that is fit to work in, whether it is new, merged, deleted or damaged."""

    RULES = _MAKING

    kind: str = "making"
    step: OperationStep = OperationStep.EXAMINE
    worktree: Worktree
    # Repair the folder if it is there, but make none: this is for reading its changes.
    only_mend: bool = False
    # Where its branch is to begin, unless that exists already.
    new_branch_at: str | None = None
    # The conflicts in the work that it joins, which are written into it once it is set up.
    clashes: tuple[Clash, ...] = ()

    @property
    def unfit_spare_id(self) -> str:
        """The id under which it sets aside a spare that it can't use."""
        return f"{self.id}-spare"

    def interruption(self, cause: str) -> Failure:
        return not_made(cause)


# The two steps that skip do so if the task has been started, whose row has the folder from then on.
_SPARE = {
    OperationStep.REGISTER: Rule(
        Needs.WORKTREE_LIST,
        {DONE: OperationStep.CHECK_OUT, FAILED: OperationStep.ABANDON},
        stoppable=True,
        repeatable=False,
    ),
    OperationStep.CHECK_OUT: Rule(
        Needs.NOTHING,
        {DONE: OperationStep.WAIT_FOR_TASK, FAILED: OperationStep.ABANDON},
        stoppable=True,
        repeatable=False,
    ),
    OperationStep.WAIT_FOR_TASK: Rule(
        Needs.NOTHING,
        {SKIP: None, DONE: OperationStep.ABANDON, FAILED: OperationStep.ABANDON},
        stoppable=True,
        repeatable=False,
    ),
    OperationStep.ABANDON: Rule(
        Needs.NOTHING, {SKIP: None, DONE: OperationStep.UNREGISTER, FAILED: OperationStep.UNREGISTER}
    ),
    OperationStep.UNREGISTER: Rule(
        Needs.WORKTREE_LIST, {DONE: OperationStep.DELETE, FAILED: OperationStep.DELETE}
    ),
    OperationStep.DELETE: Rule(Needs.NOTHING, {DONE: None, FAILED: None}),
}


@frozen(kw_only=True)
class Spare(Operation):
    """Checks out a worktree for a task that is still being typed, and removes it unless that task comes.

    Its `session` has no row yet, and its worktree is on no branch.
    """

    RULES = _SPARE

    kind: str = "spare"
    step: OperationStep = OperationStep.REGISTER
    worktree: Worktree
    # Where in the worktree Pi is to run.
    subfolder: str
    session_file: str

    def interruption(self, cause: str) -> Failure:
        return not_made(cause)


def not_made(cause: str) -> Failure:
    return Failure(f"Its worktree was not made, as {cause}. Resume it to try again.", Code.INTERRUPTED)
