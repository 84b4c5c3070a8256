"""The steps in the life of a spare worktree. Their order is in domain/repository/operations.py."""

from functools import partial

import trio

from ...domain.repository.making import Spare
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...workspace.making.spare_worktree import filling
from ...workspace.making.spare_worktree.manifest import Purpose
from ...workspace.removing import removal
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..workers import process_marks
from ..workers.spares import LIFETIME
from .removing import unregister


class SpareSteps:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        # The timeout of each spare that is waiting for its task, by the operation's id.
        self._timeouts: dict[str, trio.CancelScope] = {}

    async def take(self, spare: Spare, git: Git) -> StepEnded:
        worktree = spare.worktree
        match spare.step:
            case OperationStep.REGISTER:
                await run_git(filling.register, git, worktree)
            case OperationStep.CHECK_OUT:
                await run_git(filling.fill, git, worktree, Purpose(worktree.source, spare.subfolder))
            case OperationStep.WAIT_FOR_TASK:
                await self._wait_for_task(spare)
                return StepEnded(spare, StepOutcome.SKIP if self.is_taken(spare) else StepOutcome.DONE)
            case OperationStep.ABANDON if self.is_taken(spare):
                # The row's own making clears away whatever is not fit to use, and so does its purge.
                return StepEnded(spare, StepOutcome.SKIP)
            case OperationStep.ABANDON:
                await self._end_processes(spare)
                removal.set_aside(worktree, spare.id)
            case OperationStep.UNREGISTER:
                await run_git(removal.delete_unfinished_record, git, worktree)
                return await unregister(spare, git)
            case OperationStep.DELETE:
                # By now the path may be a row's, and what that has set aside may yet be put back.
                delete = partial(removal.delete_set_aside_by, worktree, spare.id)
                await trio.to_thread.run_sync(delete, abandon_on_cancel=True, limiter=trio.CapacityLimiter(1))
        return StepEnded(spare)

    def renew(self, spare: Spare) -> None:
        if timeout := self._timeouts.get(spare.id):
            timeout.relative_deadline = LIFETIME

    def is_taken(self, spare: Spare) -> bool:
        """True once there is a row whose worktree is to be in the spare's folder, from the same checkout."""
        session = self._hub.directory.sessions.get(spare.session)
        own, offered = session.work.worktree if session else None, spare.worktree
        return own is not None and (own.path, own.source) == (offered.path, offered.source)

    async def _wait_for_task(self, spare: Spare) -> None:
        try:
            with trio.move_on_after(LIFETIME) as self._timeouts[spare.id]:
                await self._hub.directory.changed.until(lambda: spare.session in self._hub.directory.sessions)
        finally:
            del self._timeouts[spare.id]

    async def _end_processes(self, spare: Spare) -> None:
        """Ends what the user's filters started, and the spare Pi with whatever that started."""
        await process_marks.sweep(self._hub.environments.mark(spare.id))
        row = self._hub.directory.active.get(spare.session)
        if row and row.launch.shell:
            # The text became a command in the end, which has the spare Pi's mark.
            await self._hub.spares.keep_for_row(row.id)
        await self._hub.spares.discard(spare.session)
        # After a crash, nobody else knows that there was a spare Pi.
        if not (spare.session in self._hub.directory.active or spare.session in self._hub.directory.sessions):
            await process_marks.sweep(self._hub.environments.mark(spare.session))
            self._hub.workers.locks.forget(spare.session_file)
