"""Reading, merging and purging a session's work: the requests that concern more than its own row."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session import commands, events
from ...domain.session.record import Session
from ...domain.session.work import check_mergeable
from ...persistence.folders import StoreFolders
from ...workspace import checkouts, landing, worktrees
from ...workspace.runner import Git, GitFailed
from ..environments import SessionEnvironments
from ..roster.directory import Directory
from ..roster.reservations import Reservations
from ..roster.router import Router
from ..search import Search
from ..workers.file_locks import FileLocks

in_thread = trio.to_thread.run_sync
# Keeps a response within one frame.
_LONGEST_DIFF = 5_000_000


class Repositories:
    def __init__(
        self,
        directory: Directory,
        router: Router,
        reservations: Reservations,
        environments: SessionEnvironments,
        folders: StoreFolders,
        search: Search,
        file_locks: FileLocks,
    ) -> None:
        self._directory = directory
        self._router = router
        self._reservations = reservations
        self._environments = environments
        self._folders = folders
        self._search = search
        self._file_locks = file_locks
        self.locks: dict[str, trio.Lock] = defaultdict(trio.Lock)

    @contextmanager
    def _reserving(self, checkouts: list[str]) -> Iterator[None]:
        self._reservations.hold(
            owner := object(), dict.fromkeys(checkouts, "Waiting for a merge in its checkout")
        )
        try:
            yield
        finally:
            self._reservations.hold(owner, {})

    async def diff(self, session: Session, environment: Environment) -> str:
        worktree = session.work.worktree
        if session.work.checkout is None:
            raise Refusal(
                f"{session.work.cwd} is not in a git repository, so there is no diff. See `agent-board logs`."
            )
        if worktree and worktree.status == "merged":
            raise Refusal(f"{session.id} is merged into {worktree.target}. See `git log` there.")
        if worktree and worktree.status == "planned":
            return ""
        git = Git(session.work.project, environment.variables)
        worktrees.require_repository(git)
        try:
            if worktree:
                await in_thread(worktrees.mend, git, worktree)
            text = await in_thread(checkouts.diff, git.at(session.work.checkout), session)
        except GitFailed as error:
            raise Refusal(
                f"Its changes can't be read: {error}. Restore its folder, or delete the row."
            ) from None
        if len(text) > _LONGEST_DIFF:
            return f"{text[:_LONGEST_DIFF]}\n… cut off here. Run `git diff` in its folder for the rest."
        return text

    async def merge(self, session: Session, command: commands.Merge, environment: Environment) -> None:
        check_mergeable(session, command)
        worktree, git = (
            session.work.worktree,
            Git(session.work.project, self._environments.variables(session, environment)),
        )
        assert worktree
        self._require_quiet(session, await in_thread(landing.target_checkout, git, worktree))
        # Hooks can be slow. Outside the actor and under the session's mark, a stop ends them.
        with self._reserving([worktree.path]):
            try:
                await in_thread(landing.commit_pending, git, worktree, session.name, abandon_on_cancel=True)
            except GitFailed as error:
                raise Refusal(
                    f"Its work could not be committed: {error}. Put that right, then merge again."
                ) from None
        async with self.locks[session.work.project]:
            target = await in_thread(landing.target_checkout, git, worktree)
            self._require_quiet(session, target)
            with self._reserving([worktree.path, target or worktree.path]):
                await self._router.ask(session.id, command, environment)
                after = self._directory.sessions[session.id].work.worktree
                if after is None or after.status != "merged":
                    return
                for other in self._sharers(session):
                    await self._router.ask(other.id, events.Landed(None))
                for other in list(self._directory.sessions.values()):
                    if other.work.worktree and other.work.worktree.target == worktree.branch:
                        await self._router.ask(other.id, events.Retargeted(worktree.source, worktree.target))

    def _require_quiet(self, session: Session, target: str | None) -> None:
        for other in self._directory.active.values():
            if other.run and other.id != session.id and other.work.checkout == session.work.checkout:
                raise Refusal(
                    f"{other.id} ({other.name}) is running in the same worktree. Wait for it, then merge."
                )
            if other.is_writing and other.work.checkout == target:
                raise Refusal(
                    f"{other.id} ({other.name}) is writing in {target}. Wait for it or stop it, then merge."
                )

    async def purge(self, session: Session, environment: Environment, *, force: bool) -> None:
        git = Git(session.work.project, environment.variables)

        async def refuse_to_destroy() -> None:
            worktree = self._directory.sessions.get(session.id, session).work.worktree
            for other in self._directory.active.values() if worktree and not shared else ():
                outsider = other.id != session.id and not other.family.lineage
                if outsider and other.run and other.work.checkout == session.work.checkout:
                    raise Refusal(
                        f"{other.id} ({other.name}) is running in its worktree. Wait for it or stop it."
                    )
            if (
                worktree
                and not force
                and not shared
                and (lost := await in_thread(worktrees.unmerged_work, git, worktree))
            ):
                raise Refusal(
                    f"Purging {session.id} would destroy {' and '.join(lost)}. Merge it, or add --force."
                )

        # A worktree goes with the last row that has it ready.
        shared = any(
            other.work.worktree and other.work.worktree.status == "ready" for other in self._sharers(session)
        )
        # Before, so that a refusal changes nothing; and after, as it may have written until it was stopped.
        await refuse_to_destroy()
        await self._router.ask(session.id, commands.Archive())
        await self._router.stop_children(session.id)
        await refuse_to_destroy()
        await self._directory.changed.until(lambda: session.id not in self._directory.active)
        await self._router.ask(session.id, events.Purged())
        if session.work.worktree and not shared:
            await in_thread(partial(worktrees.remove, git, session.work.worktree, branch=True))
        await in_thread(partial(shutil.rmtree, self._folders.kept(session.id), ignore_errors=True))
        if session.conversation.owns_file:
            Path(session.conversation.file).unlink(missing_ok=True)
        self._file_locks.forget(session.conversation.file)
        await self._search.forget(session.id)

    def _sharers(self, session: Session) -> list[Session]:
        """The other rows that have the same worktree, as the steps of a chain do."""
        others = (other for other in self._directory.sessions.values() if other.id != session.id)
        return [
            other for other in others if other.work.worktree and other.work.checkout == session.work.checkout
        ]
