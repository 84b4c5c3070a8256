"""The operation that removes the worktree of a session which another machine has taken over."""

from attrs import frozen

from ..worktree import Worktree
from .operations import DONE, FAILED, Needs, Operation, OperationStep, Rule

_LEAVING = {
    OperationStep.SET_ASIDE: Rule(Needs.WORKTREE, {DONE: OperationStep.UNREGISTER, FAILED: None}),
    OperationStep.UNREGISTER: Rule(
        Needs.WORKTREE | Needs.WORKTREE_LIST, {DONE: OperationStep.DELETE, FAILED: OperationStep.DELETE}
    ),
    OperationStep.DELETE: Rule(Needs.WORKTREE, {DONE: None, FAILED: None}),
}


@frozen(kw_only=True)
class Leaving(Operation):
    """Its `session` has no row here any more. What was not to go along is kept in the store."""

    RULES = _LEAVING
    kind: str = "leaving"
    step: OperationStep = OperationStep.SET_ASIDE
    worktree: Worktree
    # When the session was taken off this board, in nanoseconds, and where its branch was then.
    left_at: int
    tip: str | None
    # The paths and globs of the loose files that went along. None stands for all.
    crossed: tuple[str, ...] | None
