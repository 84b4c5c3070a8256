"""Takes the work that a planned worktree starts from: that of one checkout, or of several joined."""

from collections.abc import Iterable
from pathlib import Path

from attrs import evolve, frozen

from ...domain.errors import Code, Refusal
from ...domain.repository import occupancy
from ...domain.repository.making import Making
from ...domain.session.landing import SeedsLanded
from ...domain.session.record import Session
from ...domain.text import one_line
from ...domain.worktree import Seed, Worktree
from ...workspace.comparison import joining, own_work
from ...workspace.comparison.joining import Piece
from ...workspace.making import mending, worktrees
from ...workspace.own_git.folder import OwnGit
from ...workspace.records import snapshots
from ...workspace.records.repository import Records
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git, run_in_records
from .removing import require_unpacked

# A new seed is tied to this many of the latest that others have taken from the same checkout.
_EARLIER_SEEDS = 20


@frozen
class SeedTaker:
    """In each method, `git` is at the repository's main checkout."""

    _hub: Hub

    async def with_seed(self, session: Session, making: Making, git: Git) -> Making:
        """Takes any seed that a planned worktree gets now, and sees that the repository has its commit."""
        worktree = making.worktree
        if worktree.status != "planned" or not (worktree.seed or worktree.seed_from or worktree.joins):
            return making
        worktrees.require_repository(git)
        sources, origin = self._unmerged(worktree.joins), worktree.seed_from
        checkouts = list(filter(None, [origin, *(each.work.checkout for each in sources)]))
        folder = self._hub.folders.records(session.work.project)
        records = await run_git(Records.of, git, folder, session.id, checkouts, None)
        if worktree.joins:
            making = await self._joined(session, making, sources, records, git)
        elif origin and Path(origin).is_dir():
            theirs = self._ready_at(origin)
            seed = await run_in_records(snapshots.take_seed, records, origin, worktree.copied)
            seed = await self._with_ancestry(records, seed, theirs, ())
            making = evolve(making, worktree=evolve(worktree, seed=seed).carrying(theirs))
        if seed_to_start_from := making.worktree.seed:
            await run_in_records(Records.give_back, records, seed_to_start_from.head)
        # A batch must find them when two worktrees that share them land together.
        for each in making.worktree.seeds if making.worktree.carried else ():
            await run_in_records(Records.give_back_seed, records, each)
        return making

    async def note_landed_meanwhile(self, session_id: str) -> None:
        """Tells a new worktree's row which of the work in it has landed while it was being made."""
        sessions = self._hub.directory.sessions
        session = sessions.get(session_id)
        before = worktree = session.work.worktree if session else None
        if worktree is None or not worktree.seeds:
            return
        origins = {each.taken_from for each in worktree.seeds}
        for work in [each.work for each in sessions.values() if each.work.checkout in origins]:
            if work.worktree and work.merge.landed and not self._ready_at(work.worktree.path):
                discarded = OwnGit.beside(work.worktree.path).discarded_paths()
                worktree = worktree.after_landing_of(work.worktree, work.merge.landed.after, discarded)
        if worktree != before:
            await self._hub.router.ask(session_id, SeedsLanded(worktree.landed_seeds))

    async def _joined(
        self, step: Session, making: Making, sources: list[Session], records: Records, git: Git
    ) -> Making:
        worktree = making.worktree
        target = await run_git(Git.commit, git, worktree.target.ref)
        # It has a seed already if it was asked to bring the user's changes along.
        pieces = [Piece(worktree.seed, worktree.seed.head, worktree.target.ref)] if worktree.seed else []
        for source in sources:
            theirs = source.work.worktree
            if piece := await run_in_records(_piece_of, records, git, source, worktree, target):
                seed = await self._with_ancestry(records, piece.seed, theirs, sources)
                pieces.append(evolve(piece, seed=seed))
                worktree = worktree.carrying(theirs)
        start = target or (pieces[0].base if pieces else worktree.base)
        assert start
        joined = await run_in_records(joining.join, records, start, pieces)
        files = tuple(each.path for each in joined.clashes)
        if files and step.launch.shell:
            raise Refusal(
                f"the work that it follows conflicts in {one_line(', '.join(files), 600)}, which a shell job "
                "can't resolve",
                Code.CONFLICT,
            )
        carried = (*worktree.carried, *(each.seed for each in pieces))
        worktree = evolve(worktree, base=start, seed=joined.seed, carried=carried, began_in_conflict=files)
        return evolve(making, worktree=worktree, clashes=joined.clashes)

    async def _with_ancestry(
        self, records: Records, seed: Seed, theirs: Worktree | None, joined_with: Iterable[Session]
    ) -> Seed:
        """`theirs` is the worktree that the seed is from, or None for the user's checkout."""
        # What the user's checkout once had says little about what it has now.
        takers = self._hub.directory.sessions.values() if theirs else joined_with
        seeds = (each for taker in takers if taker.work.worktree for each in taker.work.worktree.seeds)
        earlier = sorted({each for each in seeds if each.taken_from == seed.taken_from}, key=_taken_at)
        within = (*(theirs.seeds if theirs else ()), *earlier[-_EARLIER_SEEDS:])
        return await run_in_records(joining.with_ancestry, records, seed, within)

    def _unmerged(self, session_ids: Iterable[str]) -> list[Session]:
        """Returns those of the sessions whose work the target may lack, each as a row that has that work."""
        sessions, found = self._hub.directory.sessions, []
        for session in filter(None, map(sessions.get, session_ids)):
            rows = (session, *occupancy.sharers(session, sessions)) if session.work.worktree else ()
            found += [each for each in rows if each.work.has_ready_worktree][:1] if rows else [session]
        return found

    def _ready_at(self, path: str) -> Worktree | None:
        works = (each.work for each in self._hub.directory.sessions.values())
        return next(
            (each.worktree for each in works if each.checkout == path and each.has_ready_worktree), None
        )


def _taken_at(seed: Seed) -> float:
    return seed.taken_at or 0


def _piece_of(
    records: Records, git: Git, source: Session, into: Worktree, target: str | None
) -> Piece | None:
    """Returns a session's work as it is now, or None if its folder and its branch are both gone."""
    folder, worktree = source.work.checkout, source.work.worktree
    assert folder
    if worktree is None:
        seed = snapshots.take_seed(records, folder, ())
        is_on_target = target and git.contains(target, seed.head)
        base = seed.head if is_on_target else source.work.base or seed.head
        return Piece(seed, base, f"{into.target.ref} ({source.id})")
    require_unpacked(source)
    branch = f"refs/heads/{worktree.branch}"
    if Path(folder).exists():
        if mending.needs_mending(worktree):
            mending.mend(git, worktree)
        seed = snapshots.take_seed(records, folder, worktree.copied)
    elif tip := git.commit(branch):
        records.keep_seed(seed := Seed(tip, git("rev-parse", f"{tip}^{{tree}}"), folder))
    else:
        return None
    # By a branch's full name in the markers, a landing knows them for a conflict that was left open.
    return Piece(seed, own_work.base_of(git.at(folder), source), branch)
