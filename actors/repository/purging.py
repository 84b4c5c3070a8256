"""The steps that remove a row with its files. Their order is in domain/repository/purging.py."""

from pathlib import Path

import trio
from attrs import evolve

from ...domain.errors import Code, Refusal
from ...domain.repository import occupancy
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...domain.repository.purging import Purging
from ...domain.session import commands
from ...domain.session.parts.notes import Topic
from ...domain.session.progress import Noted
from ...domain.session.record import Session
from ...pi.session_paths import remove_own_folder
from ...workspace.files import delete_folder, names_in
from ...workspace.records.repository import forget
from ...workspace.removing import removal
from ...workspace.removing.retiring import require_nothing_at_stake, retire_purged
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..roster.router import Purged
from .removing import require_folder_had_no_work, unregister


class PurgingSteps:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def take(self, purge: Purging, git: Git) -> StepEnded:
        # It is gone already if another purge came first, or this one is being finished after a crash.
        session = self._hub.directory.sessions.get(purge.session)
        match purge.step:
            case OperationStep.INSPECT | OperationStep.STOP | OperationStep.SET_ASIDE if session is None:
                return StepEnded(purge, StepOutcome.SKIP)
            case OperationStep.INSPECT if session:
                await self._inspect(purge, session, git)
            case OperationStep.STOP if session:
                return await self._stop(purge, session)
            case OperationStep.SET_ASIDE if session:
                return await self._set_aside(purge, session, git)
            case OperationStep.UNREGISTER:
                return await unregister(purge, git)
            case OperationStep.DELETE:
                for folder in (
                    self._hub.folders.kept,
                    self._hub.folders.temporary,
                    self._hub.folders.loose_copies,
                ):
                    await trio.to_thread.run_sync(delete_folder, folder(purge.session))
            case OperationStep.FORGET_ROW if session:
                await self._hub.router.ask(session.id, Purged())
            case OperationStep.FORGET_FILES:
                await self._forget_files(purge)
                project = str(git.folder)
                is_last = all(each.work.project != project for each in self._hub.directory.sessions.values())
                await run_git(forget, git, self._hub.folders.records(project), purge.session, is_last=is_last)
            case OperationStep.REPORT if session and session.archived and purge.failure:
                await self._hub.router.ask(session.id, Noted(Topic.PURGE, purge.failure.text))
        return StepEnded(purge)

    async def _inspect(self, purge: Purging, session: Session, git: Git) -> None:
        worktree = session.work.worktree
        if not purge.force:
            self._require_store_has_no_work(session)
        if worktree and occupancy.takes_worktree_along(session, self._hub.directory.sessions):
            self._require_unused(purge, session, children_too=False)
            if not purge.force:
                await require_folder_had_no_work(session, git, self._hub.folders)
                await run_git(require_nothing_at_stake, git, worktree, session.id)

    def _require_store_has_no_work(self, session: Session) -> None:
        where = session.notes.get(Topic.DISCARDED_IN_CHECKOUT) or session.notes.get(Topic.CHANGED_CHECKOUT)
        if not where and names_in(replaced := self._hub.folders.replaced(session.id)):
            where = f"{replaced} has files that were saved from its set-up."
        if where:
            raise Refusal(
                f"Purging {session.id} may destroy the only copy of your work. {where} "
                "Save that, then add --force.",
                Code.WOULD_DESTROY,
                files=[],
                commits=[],
            )

    async def _stop(self, purge: Purging, session: Session) -> StepEnded:
        directory = self._hub.directory

        def is_at_rest_or_restored() -> bool:
            return session.id not in directory.active or not directory.active[session.id].archived

        await self._hub.router.ask(session.id, commands.Archive())
        await self._hub.router.stop_children(session.id)
        await directory.changed.until(is_at_rest_or_restored)
        session = directory.sessions.get(session.id, session)
        file, owns_file = session.conversation.file, session.conversation.owns_file
        return StepEnded(
            evolve(purge, worktree=session.work.worktree, session_file=file, owns_file=owns_file)
        )

    async def _set_aside(self, purge: Purging, session: Session, git: Git) -> StepEnded:
        worktree = session.work.worktree
        if not session.archived:
            if worktree:
                removal.put_back(worktree, purge.id)
            raise Refusal(f"{session.id} was restored meanwhile, so it stays.", Code.WRONG_STATE)
        if worktree is None or not occupancy.takes_worktree_along(session, self._hub.directory.sessions):
            # Without one, the next step deletes nothing that a row which shares it has set aside.
            return StepEnded(evolve(purge, worktree=None), StepOutcome.SKIP)
        removal.put_back(worktree, purge.id)
        self._require_unused(purge, session, children_too=True)
        branch_tip = await run_git(retire_purged, git, worktree, purge.id, session.id, force=purge.force)
        return StepEnded(evolve(purge, worktree=worktree, branch_tip=branch_tip))

    def _require_unused(self, purge: Purging, session: Session, *, children_too: bool) -> None:
        worktree, sessions = session.work.worktree, self._hub.directory.sessions
        if not (worktree and Path(worktree.path).exists()):
            return
        user = occupancy.user_of_worktree(
            session, sessions, at_rest_too=not purge.force, children_too=children_too
        )
        if user:
            is_busy = user.run or user.terminal.attached
            remedy = "Wait for it or stop it" if is_busy else "Mark it done or delete it, or add --force"
            raise Refusal(
                f"{user.id} ({user.name}) works in the worktree of {session.id}. {remedy}.",
                Code.IN_USE,
                session=user.id,
            )

    async def _forget_files(self, purge: Purging) -> None:
        if purge.owns_file:
            Path(purge.session_file).unlink(missing_ok=True)
            remove_own_folder(purge.session_file)
        self._hub.workers.locks.forget(purge.session_file)
        await self._hub.search.forget(purge.session)
