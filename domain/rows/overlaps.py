"""Finds the sessions that get in each other's way.

Two sessions do if they have unmerged changes to the same file in different checkouts, or if they work
in the same folder outside git. Work that builds on other work does not overlap it: a step has the work that
it follows, and a worktree has that of the branch which it is to land on.
"""

from collections import defaultdict
from itertools import islice
from typing import Self

from attrs import frozen

from ..session.comparison import has_landed_by_hand
from ..session.record import Session
from ..text import one_line

# A place where sessions can collide: a project and a file's path in it, or a folder outside git and "".
Spot = tuple[str, str]
# Each row names only so many others, which also bounds how many rows must hear of a change.
_MOST_NAMED = 5
# Names come from a spot's earliest occupants. There is one extra, as the session may be among them.
_EARLIEST = _MOST_NAMED + 1
_SHARED_FOLDER = "Shares its folder with other sessions. Outside git, their edits can collide."


@frozen
class Overlap:
    """What one session's row says about the others that are in its way."""

    # The ids of those that change the same files. A shared folder has a note, but names nobody.
    sessions: tuple[str, ...] = ()
    note: str | None = None

    @property
    def shares_folder(self) -> bool:
        return bool(self.note) and not self.sessions


@frozen
class _Footing:
    """Where a session works, and what its work stands on."""

    checkout: str | None
    builds_on: tuple[str, ...]
    # Those of its worktree, if it has one.
    branch: str | None
    target: str | None

    @classmethod
    def of(cls, session: Session) -> Self:
        tree = session.work.worktree
        branch, target = (tree.branch, str(tree.target) if tree.target else None) if tree else (None, None)
        return cls(session.work.checkout, session.family.builds_on, branch, target)


class OverlapIndex:
    """Keeps track of who occupies each spot, so that no session is compared with all the others."""

    def __init__(self) -> None:
        self._spots_by_session: dict[str, frozenset[Spot]] = {}
        # Each spot's sessions in order of arrival, as the keys of a dictionary.
        self._occupants: dict[Spot, dict[str, None]] = defaultdict(dict)
        self._footings: dict[str, _Footing] = {}
        # The target of each worktree's branch, by the project and that branch.
        self._targets: dict[tuple[str, str], str] = {}

    def update(self, session_id: str, session: Session | None) -> set[str]:
        """Records a session as it is now, or as purged. Returns the others whose overlap may have changed."""
        spots_before = self._spots_by_session.pop(session_id, frozenset())
        spots_now = _spots_of(session) if session else frozenset()
        if spots_now:
            self._spots_by_session[session_id] = spots_now

        affected: set[str] = set()
        if self._note_footing(session_id, session):
            affected.update(other for spot in spots_before & spots_now for other in self._occupants[spot])
        for spot in spots_before ^ spots_now:
            _, file = spot
            occupants = self._occupants[spot]
            earliest_before = list(islice(occupants, _EARLIEST))
            if session and spot in spots_now:
                occupants[session_id] = None
            else:
                del occupants[session_id]
            sharing_may_have_changed = len(occupants) <= 2
            if sharing_may_have_changed or (file and earliest_before != list(islice(occupants, _EARLIEST))):
                affected.update(occupants)
            if not occupants:
                del self._occupants[spot]
        return affected - {session_id}

    def overlap_of(self, session: Session) -> Overlap:
        # A dictionary serves as a set that keeps its order.
        others: dict[str, None] = {}
        shared_files = []
        for spot in sorted(self._spots_by_session.get(session.id, ())):
            _, file = spot
            occupants = self._occupants[spot]
            if not file and len(occupants) > 1:
                return Overlap(note=_SHARED_FOLDER)
            earliest = islice(occupants, _EARLIEST)
            if in_the_way := [
                each for each in earliest if each in others or self._is_apart_from(session, each)
            ]:
                others.update(dict.fromkeys(in_the_way))
                shared_files.append(file)
        if not others:
            return Overlap()
        named = tuple(others)[:_MOST_NAMED]
        files = one_line(", ".join(shared_files), 120)
        return Overlap(named, f"Overlaps with {', '.join(named)}: both change {files}")

    def _note_footing(self, session_id: str, session: Session | None) -> bool:
        """Returns True if it has changed."""
        before = self._footings.pop(session_id, None)
        if session is None:
            return True
        footing = self._footings[session_id] = _Footing.of(session)
        if footing.branch and footing.target:
            self._targets[session.work.project, footing.branch] = footing.target
        return footing != before

    def _is_apart_from(self, session: Session, other_id: str) -> bool:
        ours, theirs, project = self._footings[session.id], self._footings[other_id], session.work.project
        # Rivals are meant to change the same files, and only one of them will land.
        if ours.checkout == theirs.checkout or other_id in session.attempts:
            return False
        if other_id in ours.builds_on or session.id in theirs.builds_on:
            return False
        return not (self._lands_on(project, ours, theirs) or self._lands_on(project, theirs, ours))

    def _lands_on(self, project: str, upper: _Footing, lower: _Footing) -> bool:
        """True if the work is to land on the other's branch, perhaps by way of further ones."""
        target, seen = upper.target, set()
        while target and target not in seen:
            seen.add(target)
            target = self._targets.get((project, target))
        return lower.branch in seen


def _spots_of(session: Session) -> frozenset[Spot]:
    """Returns the files that a session has unmerged changes to, or its folder if that is outside git."""
    work = session.work
    if session.family.deferred or (session.launch.shell and not work.worktree):
        return frozenset()
    if work.checkout is None:
        return frozenset([(work.cwd, "")] if session.open else [])
    unmerged = (work.worktree.status == "ready" and not session.archived) if work.worktree else session.open
    if not unmerged or not work.changes or session.only_reads or has_landed_by_hand(session):
        return frozenset()
    paths = (*(file.path for file in work.changes.paths), *work.renamed_from)
    return frozenset((work.project, path) for path in paths)
