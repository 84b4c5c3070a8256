"""Finishes the store's upgrade to format 3, which reaches into the user's repositories.

It converts each earlier session's worktree, and moves its records out of the user's refs. A session whose
repository is away stays on the list, and the next supervisor tries again.
"""

import logging
import shutil
from contextlib import suppress
from pathlib import Path

from ..domain.errors import Refusal
from ..domain.session.record import Session
from ..domain.worktree import Worktree, landing_folder_name
from ..persistence.folders import StoreFolders
from ..persistence.migrations.steps import TO_UPGRADE
from ..workspace.making import converting, mending, worktrees
from ..workspace.records.moving_in import earlier_refs, move_in
from ..workspace.runner import Git
from .hub import Hub
from .kernel.git_threads import run_git

log = logging.getLogger(__name__)


async def upgrade(hub: Hub) -> None:
    stored, sessions = hub.foundation.records, hub.directory.sessions
    if TO_UPGRADE not in stored:
        return
    for session in filter(None, map(sessions.get, stored[TO_UPGRADE])):
        # The first version gave sessions no ports.
        if session.work.ports is None and hub.environments.ports.provide(session):
            hub.directory.publish(session)
            hub.persister.save_soon(session)
    by_project: dict[str, list[Session]] = {}
    for session in filter(None, map(sessions.get, stored[TO_UPGRADE])):
        if session.work.checkout:
            by_project.setdefault(session.work.project, []).append(session)
    left = []
    for project, earlier in by_project.items():
        git = Git(project, hub.environments.of(earlier[-1].id).variables)
        try:
            left += await run_git(_upgrade_repository, git, earlier, hub.folders)
        except (Refusal, OSError) as error:
            log.warning("%s could not be upgraded yet: %s", project, error)
            left += [session.id for session in earlier]
    with suppress(Refusal):
        await hub.persister.save_records({TO_UPGRADE: left or None})


def _upgrade_repository(git: Git, sessions: list[Session], folders: StoreFolders) -> list[str]:
    """Returns the ids of the sessions that could not be upgraded."""
    worktrees.require_repository(git)
    refs, left = earlier_refs(git), []
    for session in sessions:
        try:
            if session.work.worktree:
                _remove_if_half_made(session.work.worktree)
            if session.work.worktree and session.work.worktree.status == "ready":
                mending.mend(git, session.work.worktree)
            move_in(git, folders.records(session.work.project), session, refs.get(session.id, {}))
        except (Refusal, OSError) as error:
            log.warning("%s could not be upgraded yet: %s", session.id, error)
            left.append(session.id)
    for is_confined in (False, True):
        name = landing_folder_name(str(git.folder), "", is_confined=is_confined)
        converting.remove_landing_worktree(git, Path(folders.trees, name))
    return left


def _remove_if_half_made(worktree: Worktree) -> None:
    """Version 0.1.0 kept a file beside a worktree until that was made.

    No session has worked in such a one.
    """
    marker = Path(f"{worktree.path}.unfinished")
    if marker.exists():
        shutil.rmtree(worktree.path, ignore_errors=True)
        marker.unlink()
