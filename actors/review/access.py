"""Finds the session that a review's request names, and runs git for it."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.review import refusals
from ...domain.session.record import Session
from ...persistence.folders import StoreFolders
from ...workspace.making import mending, worktrees
from ...workspace.records.repository import Records
from ...workspace.runner import Git, GitFailed
from ..git_threads import open_records
from ..repository.repositories import Repositories
from ..repository.watching.watchers import Watchers
from ..roster.directory import Directory


class ReviewAccess:
    def __init__(
        self, directory: Directory, repositories: Repositories, watchers: Watchers, folders: StoreFolders
    ) -> None:
        self.folders = folders
        self._directory = directory
        self._repositories = repositories
        self._watchers = watchers
        self._turns: dict[str, trio.Lock] = defaultdict(trio.Lock)

    def find(self, name: str) -> Session:
        return self._directory.find(name)

    async def once_recorded(self, session: Session) -> Session:
        return await self._directory.once_recorded(session)

    @asynccontextmanager
    async def reading(self, name: str, asker: Environment) -> AsyncIterator[tuple[Session, Records]]:
        """Yields the session, and its records."""
        session = await self._watchers.verify_merged(self.find(name))
        work = session.work
        if work.checkout is None:
            raise refusals.outside_git(work.cwd)
        git = Git(work.project, asker.variables)
        worktrees.require_repository(git)
        if work.worktree and mending.needs_mending(work.worktree):
            await self._repositories.mend(session)
        try:
            yield session, await open_records(git, self.folders, session)
        except GitFailed as error:
            raise Refusal(f"Its changes can't be read: {error}.", Code.GIT_FAILED) from None

    @asynccontextmanager
    async def changing(self, name: str, asker: Environment) -> AsyncIterator[tuple[Session, Records]]:
        """Is like `reading`, but one request at a time has a session's comments and marks."""
        session_id = self.find(name).id
        turn = self._turns[session_id]
        try:
            async with turn, self.reading(session_id, asker) as found:
                yield found
        finally:
            if not turn.locked():
                self._turns.pop(session_id, None)


def has_files(session: Session) -> bool:
    """False while its worktree is not made yet, and once that has been merged."""
    return session.work.worktree is None or session.work.worktree.status == "ready"


def require_files(session: Session) -> None:
    worktree = session.work.worktree
    if worktree and worktree.status == "merged":
        raise refusals.merged_already(session.id, worktree)
    if not has_files(session):
        raise Refusal(f"{session.id} has no worktree yet, so it has changed nothing.", Code.WRONG_STATE)
