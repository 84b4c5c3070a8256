"""Finds the session that a review's request names, and runs git for it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...domain.errors import Code, Refusal
from ...domain.review import refusals
from ...domain.session.record import Session
from ...domain.session.why_not import NOT_RUN_YET
from ...workspace.making import worktrees
from ...workspace.records.repository import Records
from ...workspace.runner import Git, GitFailed
from ..kernel.git_threads import open_records
from ..parts import Parts
from ..roster.caller import Caller


@asynccontextmanager
async def reading(parts: Parts, name: str, caller: Caller) -> AsyncIterator[tuple[Session, Records]]:
    """Yields the session, and its records."""
    session = await parts.find_verified(name)
    if session.work.checkout is None:
        raise refusals.outside_git(session.work.cwd) if session.has_run else NOT_RUN_YET.refusal(session)
    git = Git(session.work.project, caller.sender.variables)
    worktrees.require_repository(git)
    await parts.repositories.mend(session)
    try:
        yield session, await open_records(git, parts.folders, session)
    except GitFailed as error:
        raise Refusal(f"Its changes can't be read: {error}.", Code.GIT_FAILED) from None


@asynccontextmanager
async def changing(parts: Parts, name: str, caller: Caller) -> AsyncIterator[tuple[Session, Records]]:
    """Is like `reading`, but one request at a time has a session's comments and marks."""
    session_id = parts.directory.find(name).id
    async with parts.request_locks[session_id], reading(parts, session_id, caller) as found:
        yield found


def has_files(session: Session) -> bool:
    """False while its worktree is not made yet, and once that has been merged."""
    return session.work.worktree is None or session.work.worktree.status == "ready"


def require_files(session: Session) -> None:
    worktree = session.work.worktree
    if worktree and worktree.status == "merged":
        raise refusals.merged_already(session.id, worktree)
    if not has_files(session):
        raise Refusal(f"{session.id} has no worktree yet, so it has changed nothing.", Code.WRONG_STATE)
