"""Decides which sessions are compared with their target branch, and when that must be done again."""

from collections.abc import Mapping

from ..session.comparison import work_on_target
from ..session.parts.landing import Basis
from ..session.record import Session
from ..worktree import Target

# The commit that each of a repository's branches is at, by its ref.
Tips = Mapping[str, str]


def is_watched(session: Session) -> bool:
    """True if the session's row says something that a move of its target can make untrue."""
    worktree = session.work.worktree
    return bool(worktree and worktree.target and (_has_open_work(session) or work_on_target(session)))


def landed_commit(session: Session) -> str | None:
    """Returns the commit that the target must have for the row's own merge to stand."""
    landing = session.work.landing
    return landing.commit if landing and work_on_target(session) else None


def standing(session: Session) -> object:
    """Returns all of a session that can make a comparison due, and none of what changes as a model talks."""
    work = session.work
    return session.comparison.edits, work.worktree, work.landing, _may_have_landed(session)


def due_comparison(session: Session, tips: Tips) -> Basis | None:
    """Returns the basis on which the session is to be compared, or None if its row is right as it is."""
    worktree, comparison = session.work.worktree, session.comparison
    if not (worktree and worktree.target and _has_open_work(session)):
        return None
    basis = Basis(
        comparison.edits,
        worktree.base,
        tips.get(worktree.target.ref),
        tips.get(Target(worktree.branch).ref),
        _may_have_landed(session),
        tips.get(worktree.pushes_to.ref) if worktree.pushes_to and worktree.pushes_to.remote else None,
    )
    # Work can neither conflict with a target that has not moved, nor be in it.
    is_new = comparison.basis is None and basis.pushed_tip is None
    nothing_has_moved = is_new and basis.target_tip == basis.branch_tip == worktree.base
    return None if nothing_has_moved or basis == comparison.basis else basis


def is_worth_waiting_for(session: Session, due: Basis) -> bool:
    """False if only a running session's own edits are new, as its row will always be a step behind those."""
    last = session.comparison.basis
    return not (session.run and last and last.target_tip == due.target_tip)


def _has_open_work(session: Session) -> bool:
    return session.work.has_ready_worktree and not session.archived


def _may_have_landed(session: Session) -> bool:
    """True if it is at rest and has changes. Git alone can't tell merged work from a mere catching up."""
    work = session.work
    if work.worktree and work.worktree.target == work.worktree.pushes_to:
        # To be there is only to be pushed.
        return False
    has_work = (work.changes and work.changes.files) or session.comparison.arrived_in
    return bool(has_work) and not (session.mid_run or work.unmeasured or work.measuring)
