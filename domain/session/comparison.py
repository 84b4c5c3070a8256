"""Records how a session's work compares with its target, and says what follows from that for its row."""

from attrs import evolve, frozen

from .inputs import Event, Stored, handles
from .landing import WorkGivenBack, work_given_back
from .parts.landing import Basis, Comparison, LandedWork, Landing
from .parts.notes import Topic
from .record import Session
from .transition import Transition

_NONE = Comparison()


@frozen
class Compared(Event):
    """The session's work has been compared with its target. The fields are those of `Comparison`."""

    basis: Basis
    conflicts: tuple[str, ...] = ()
    arrived_in: str | None = None
    shared: str | None = None
    behind: int = 0
    incoming: int = 0
    is_pushed: bool = False


@handles(Stored.SOON)
def compared(transition: Transition, event: Compared) -> None:
    before = transition.session.comparison
    # Work that has landed is not looked for during a later run, but it may well still be there afterwards.
    arrived_in = event.arrived_in if event.basis.may_have_landed else before.arrived_in
    last_commit = event.basis.branch_tip or before.last_commit
    transition.session.comparison = evolve(
        before,
        basis=event.basis,
        conflicts=event.conflicts,
        arrived_in=arrived_in,
        last_commit=last_commit,
        shared=event.shared,
        behind=event.behind,
        incoming=event.incoming,
        is_pushed=event.is_pushed,
    )
    # Its changes are counted from that commit. Work that has arrived keeps the count that it had.
    if event.shared != before.shared and not arrived_in and transition.session.work.has_ready_worktree:
        transition.session.work.unmeasured = True


@frozen
class LandingRewritten(Event):
    """The user has rewritten the target, which has the session's landed work in another commit now."""

    work: LandedWork
    commit: str


@handles(Stored.SOON)
def landing_rewritten(transition: Transition, event: LandingRewritten) -> None:
    work = transition.session.work
    if work.landing and event.work == work_on_target(transition.session):
        work.landing = evolve(work.landing, commit=event.commit)


@frozen
class LandingLost(Event):
    """The user has rewritten the target, which no longer has all of the session's landed work."""

    work: LandedWork
    # The commit from which the session's own branch has that work. None if the branch does not have it.
    base: str | None


@handles(Stored.OR_REFUSED)
def landing_lost(transition: Transition, event: LandingLost) -> None:
    """Gives the row its work back, or else says where that is."""
    session, worktree = transition.session, transition.session.work.worktree
    if worktree is None or event.work != work_on_target(session):
        return
    loss = f"{worktree.target} was reset or rewritten, and no longer has all the work that was merged."
    if event.base:
        landing = Landing("reverted", reason=f"{loss} The row has it back, and can be merged again.")
        work_given_back(transition, WorkGivenBack(landing, event.base))
        return
    commits = f"{event.work.before[:12]} {event.work.after[:12]}"
    reason = f"{loss} `git diff {commits}` shows that work until the row is purged."
    session.work.landing = Landing("reverted", reason=reason)
    session.notes[Topic.LOST] = reason
    session.unread = True


def work_on_target(session: Session) -> LandedWork | None:
    """Returns the work of the latest merge, if the row says that the target has it."""
    landing, comparison = session.work.landing, session.comparison
    work = comparison.tidied_up or session.work.merge.landed
    return work if landing and landing.status == "landed" and work != comparison.passed_on else None


def has_landed_by_hand(session: Session) -> bool:
    """True if the session still has its worktree, and all the work in that is in the target already."""
    comparison, basis = session.comparison, session.comparison.basis
    if not (comparison.arrived_in and basis and _is_comparable(session)):
        return False
    is_current = basis.may_have_landed and basis.edits == comparison.edits
    return is_current and not session.run


def current_comparison(session: Session) -> Comparison:
    return session.comparison if _is_comparable(session) else _NONE


def landing_of(session: Session) -> Landing | None:
    """Returns how the session's work stands with its target, whoever took it there."""
    worktree = session.work.worktree
    if not (worktree and has_landed_by_hand(session)):
        return session.work.landing
    reason = f"Its work is in {worktree.target} already. Merging it only removes its worktree."
    return Landing("landed", session.comparison.arrived_in, reason, by_hand=True)


def _is_comparable(session: Session) -> bool:
    """False if the worktree is gone, or was made again from another base since the last comparison."""
    worktree, basis = session.work.worktree, session.comparison.basis
    if session.only_reads:
        # The work there is another's.
        return False
    return bool(worktree and basis and worktree.status == "ready" and worktree.base == basis.base)
