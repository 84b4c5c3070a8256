"""The operation that frees the disk of a resting session's worktree, and loses nothing.

A worktree that is done with and has no work goes whole, and a reply makes it again. Any other loses only its
dependencies and caches.
"""

from collections.abc import Sequence

from attrs import frozen

from ..session.record import Session
from ..worktree import Target, Worktree
from .operations import DONE, FAILED, SKIP, Needs, Operation, OperationStep, Rule

_CLEANING = {
    OperationStep.SET_ASIDE: Rule(
        Needs.WORKTREE, {DONE: OperationStep.REPORT, SKIP: None, FAILED: OperationStep.DELETE}
    ),
    OperationStep.REPORT: Rule(
        Needs.WORKTREE,
        {DONE: OperationStep.UNREGISTER, SKIP: OperationStep.DELETE, FAILED: OperationStep.REPORT},
    ),
    OperationStep.UNREGISTER: Rule(
        Needs.WORKTREE | Needs.WORKTREE_LIST, {DONE: OperationStep.DELETE, FAILED: OperationStep.DELETE}
    ),
    OperationStep.DELETE: Rule(Needs.NOTHING, {DONE: None, FAILED: None}),
}


@frozen(kw_only=True)
class Cleaning(Operation):
    RULES = _CLEANING

    kind: str = "cleaning"
    step: OperationStep = OperationStep.SET_ASIDE
    worktree: Worktree
    # What it has found: the bytes to free, and whether the whole worktree goes.
    freed: int = 0
    is_whole: bool = False

    @property
    def verb(self) -> str:
        return "clean-up"


def is_busy(session: Session) -> bool:
    return bool(
        session.run or session.terminal.attached or session.work.check_asked or session.background.servers
    )


def is_done_with(session: Session, others: Sequence[Session]) -> bool:
    """True if it has no work as far as its row knows, and none of the `others` needs its worktree."""
    work, worktree = session.work, session.work.worktree
    assert worktree
    if session.open or session.plan or worktree.seeds or work.changes is None or work.changes.files:
        return False
    worktrees = (each.work.worktree for each in others if each.work.worktree)
    return not (
        any(
            each.work.checkout == work.checkout or (session.id in each.family.after and each.open)
            for each in others
        )
        or any(
            each.target == Target(worktree.branch) or each.seed_from == worktree.path for each in worktrees
        )
    )
