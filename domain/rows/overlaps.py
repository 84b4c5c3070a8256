"""Sessions that get in each other's way: unmerged changes to one file, or one folder outside git."""

from collections import defaultdict
from itertools import islice

from attrs import frozen

from ..session.record import Session
from ..text import one_line

# A project and a path in it, or a folder and "".
Spot = tuple[str, str]
# Each row names only so many others, which also bounds who must hear of a change.
_NAMED = 5


@frozen
class Company:
    overlaps: tuple[str, ...] = ()
    note: str | None = None


class Neighbours:
    def __init__(self) -> None:
        self._spots: dict[str, frozenset[Spot]] = {}
        # In order of arrival, each with the checkout that it works in.
        self._occupants: dict[Spot, dict[str, str | None]] = defaultdict(dict)

    def update(self, session_id: str, session: Session | None) -> set[str]:
        """Returns the others whose company may have changed."""
        before, after = (
            self._spots.pop(session_id, frozenset()),
            _spots_of(session) if session else frozenset(),
        )
        if after:
            self._spots[session_id] = after
        affected: set[str] = set()
        for spot in before ^ after:
            occupants = self._occupants[spot]
            first = list(islice(occupants, _NAMED + 1))
            if session and spot in after:
                occupants[session_id] = session.work.checkout
            else:
                del occupants[session_id]
            if len(occupants) <= 2 or (spot[1] and first != list(islice(occupants, _NAMED + 1))):
                affected.update(occupants)
            if not occupants:
                del self._occupants[spot]
        return affected - {session_id}

    def company(self, session: Session) -> Company:
        others: dict[str, None] = {}
        files = []
        for spot in sorted(self._spots.get(session.id, ())):
            occupants = self._occupants[spot]
            if not spot[1] and len(occupants) > 1:
                return Company(
                    note="Shares its folder with other sessions. Outside git, their edits can collide."
                )
            first = islice(occupants.items(), _NAMED + 1)
            if found := [other for other, checkout in first if checkout != session.work.checkout]:
                others.update(dict.fromkeys(found))
                files.append(spot[1])
        if not others:
            return Company()
        named = tuple(others)[:_NAMED]
        return Company(
            named, f"Overlaps with {', '.join(named)}: both change {one_line(', '.join(files), 120)}"
        )


def _spots_of(session: Session) -> frozenset[Spot]:
    if session.family.deferred or (session.launch.shell and not session.work.worktree):
        return frozenset()
    if session.work.checkout is None:
        return frozenset([(session.work.cwd, "")] if session.open else [])
    unmerged = (
        session.work.worktree.status == "ready" and not session.archived
        if session.work.worktree
        else session.open
    )
    return (
        frozenset((session.work.project, file.path) for file in session.work.changes.paths)
        if unmerged and session.work.changes
        else frozenset()
    )
