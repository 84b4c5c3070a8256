"""Finds the sessions that get in each other's way.

Two sessions do if they have unmerged changes to the same file in different checkouts, or if they work
in the same folder outside git.
"""

from collections import defaultdict
from itertools import islice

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


class OverlapIndex:
    """Keeps track of who occupies each spot, so that no session is compared with all the others."""

    def __init__(self) -> None:
        self._spots_by_session: dict[str, frozenset[Spot]] = {}
        # Each spot's sessions in order of arrival, with the checkout that each works in.
        self._occupants: dict[Spot, dict[str, str | None]] = defaultdict(dict)

    def update(self, session_id: str, session: Session | None) -> set[str]:
        """Records a session as it is now, or as purged. Returns the others whose overlap may have changed."""
        spots_before = self._spots_by_session.pop(session_id, frozenset())
        spots_now = _spots_of(session) if session else frozenset()
        if spots_now:
            self._spots_by_session[session_id] = spots_now

        affected: set[str] = set()
        for spot in spots_before ^ spots_now:
            _, file = spot
            occupants = self._occupants[spot]
            earliest_before = list(islice(occupants, _EARLIEST))
            if session and spot in spots_now:
                occupants[session_id] = session.work.checkout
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
            earliest = islice(occupants.items(), _EARLIEST)
            # Rivals are meant to change the same files, and only one of them will land.
            in_other_checkouts = [
                other
                for other, checkout in earliest
                if checkout != session.work.checkout and other not in session.attempts
            ]
            if in_other_checkouts:
                others.update(dict.fromkeys(in_other_checkouts))
                shared_files.append(file)
        if not others:
            return Overlap()
        named = tuple(others)[:_MOST_NAMED]
        files = one_line(", ".join(shared_files), 120)
        return Overlap(named, f"Overlaps with {', '.join(named)}: both change {files}")


def _spots_of(session: Session) -> frozenset[Spot]:
    """Returns the files that a session has unmerged changes to, or its folder if that is outside git."""
    work = session.work
    if session.family.deferred or (session.launch.shell and not work.worktree):
        return frozenset()
    if work.checkout is None:
        return frozenset([(work.cwd, "")] if session.open else [])
    unmerged = (work.worktree.status == "ready" and not session.archived) if work.worktree else session.open
    if not unmerged or not work.changes or has_landed_by_hand(session):
        return frozenset()
    paths = (*(file.path for file in work.changes.paths), *work.renamed_from)
    return frozenset((work.project, path) for path in paths)
