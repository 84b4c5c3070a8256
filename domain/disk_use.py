"""Decides which of the store's worktrees and kept files could go, and with which command."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePath

from attrs import frozen

from .session.record import Session
from .text import one_line
from .worktree import landing_folder_name


@frozen
class Removable:
    path: str
    bytes: int
    # Why it could go, as a clause.
    reason: str
    command: str


def removable(
    trees: Mapping[str, int], kept: Mapping[str, int], sessions: Collection[Session], store: PurePath
) -> list[Removable]:
    """Returns what could go, the largest first. `trees` and `kept` give each folder's bytes by its path."""
    # By the folder's name, as the store may be reached by another path than the one that a row has.
    users = defaultdict(list)
    for session in sessions:
        users[PurePath(session.work.checkout or "").name].append(session)
    by_id = {session.id: session for session in sessions}
    for_landings = landing_folder_names(sessions, store)
    found = [
        *(_worktree(path, size, users, for_landings) for path, size in trees.items()),
        *(_kept_files(path, size, by_id.get(PurePath(path).name)) for path, size in kept.items()),
    ]
    return sorted(filter(None, found), key=lambda each: -each.bytes)


def landing_folder_names(sessions: Iterable[Session], store: PurePath) -> set[str]:
    projects = {session.work.project for session in sessions}
    return {landing_folder_name(each, store, is_confined=kind) for each in projects for kind in (False, True)}


def _worktree(
    path: str, size: int, users_by_name: Mapping[str, list[Session]], for_landings: Collection[str]
) -> Removable | None:
    name = PurePath(path).name
    users = users_by_name.get(name, [])
    if name in for_landings:
        reason = "landings are checked in it, and the next makes it again"
        return Removable(path, size, reason, "agent-board clean")
    if any(map(_is_in_use, users)):
        return None
    if owners := [session for session in users if session.work.worktree]:
        return Removable(path, size, _standing(owners[-1]), _purge(owners))
    return Removable(path, size, "no session has it, so look inside first", f"rm -rf {shlex.quote(path)}")


def _kept_files(path: str, size: int, owner: Session | None) -> Removable | None:
    if owner is None:
        return Removable(path, size, "no session has it, so look inside first", f"rm -rf {shlex.quote(path)}")
    if _is_in_use(owner):
        return None
    reason = f"{_standing(owner)}; this is the only copy of files that were moved out of its worktree"
    return Removable(path, size, reason, _purge([owner]))


def _is_in_use(session: Session) -> bool:
    work = session.work
    has_work = work.has_ready_worktree and work.changes and work.changes.files
    # A shell job completes by itself, and what it changed is still to be reviewed.
    awaits_review = session.command and has_work and not (session.outcome.before_done or session.archived)
    return bool(session.open or session.run or awaits_review)


def _standing(session: Session) -> str:
    return f"{one_line(session.name, 40)} is {'deleted' if session.archived else 'done'}"


def _purge(sessions: Iterable[Session]) -> str:
    """Returns the command that purges them. It has no --force, so it refuses to destroy work."""
    return f"agent-board rm --purge {' '.join(session.id for session in sessions)}"
