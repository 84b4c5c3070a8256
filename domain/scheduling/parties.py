"""Which sessions must be on one machine, and so move together as a *party*, and what keeps them from that."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

from ..errors import Code, Refusal
from ..session.parts.family import USERS_PI_PREFIX
from ..session.record import Session
from ..worktree import Target


def party_of(members: Iterable[Session], sessions: Mapping[str, Session]) -> list[Session]:
    """Returns the sessions with all that are tied to one of them, at any remove."""
    party = {each.id: each for each in members}
    projects = {each.work.project for each in party.values()}
    by_tie: dict[Hashable, list[Session]] = defaultdict(list)
    owners = {
        (each.work.project, Target(each.work.worktree.branch)): each
        for each in sessions.values()
        if each.work.worktree
    }
    for session in sessions.values():
        for tie in _ties(session, owners):
            by_tie[tie].append(session)
    unseen = list(party.values())
    while unseen:
        for tie in _ties(unseen.pop(), owners):
            for other in by_tie.pop(tie, ()):
                if other.id not in party:
                    party[other.id] = other
                    unseen.append(other)
    if stray := next((each for each in party.values() if each.work.project not in projects), None):
        raise Refusal(
            f"{stray.id} ({stray.name}) would have to go along, and is of another repository.",
            Code.WRONG_STATE,
        )
    return list(party.values())


def _ties(session: Session, owners: Mapping[tuple[str, Target], Session]) -> Iterator[Hashable]:
    """Yields a value for each thing that it needs at hand. Sessions that have one in common stay together."""
    work, family, worktree = session.work, session.family, session.work.worktree
    yield session.id
    travels = family.task and family.task.travels
    if family.lineage and not (travels or family.lineage.parent.startswith(USERS_PI_PREFIX)):
        yield family.lineage.parent
    if family.deferred or family.awaits_briefing:
        yield from family.after
    if work.is_in_worktree:
        yield work.checkout
    owner = owners.get((work.project, worktree.target)) if worktree else None
    # Every machine is given the branch of a plan that is spread.
    if owner and not owner.journey.is_spread:
        yield owner.id
    if worktree and worktree.status == "planned":
        yield from worktree.joins


def require_movable(party: Iterable[Session]) -> None:
    for session in party:
        if cause := _why_it_stays(session):
            raise Refusal(f"{session.id} ({session.name}) {cause}", Code.WRONG_STATE)


def _why_it_stays(session: Session) -> str | None:
    lineage = session.family.lineage
    if session.journey.is_spread:
        return "is a plan whose tasks are spread over your machines, and land here. Move a task instead."
    if session.launch.team:
        return "is in its repository's team, whose cards and mail are on one machine. Fork it, and move that."
    if lineage and lineage.parent.startswith(USERS_PI_PREFIX):
        return "reports to a Pi of your own, which is on this machine. Fork it, and move that."
    if not (session.work.checkout or session.family.deferred):
        return "works outside git, which is what carries files to another machine."
    if session.terminal.attached:
        return "has a terminal attached. Detach first."
    if session.run and session.run.job == "shell":
        return "is a shell job, which can't be paused. Wait for it or stop it first."
    return None
