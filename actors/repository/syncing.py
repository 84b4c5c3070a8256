"""The steps that merge others' commits into a worktree. Their order is in domain/repository/syncing.py."""

from pathlib import Path

from attrs import define, evolve

from ...domain.errors import Code, Refusal
from ...domain.failure import Failure
from ...domain.repository import landing_texts, occupancy
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...domain.repository.syncing import Syncing
from ...domain.session.landing import SentBack
from ...domain.session.plans.running import BranchMoved
from ...domain.session.publishing import Synced
from ...domain.text import one_line
from ...workspace.making import worktrees
from ...workspace.making.stale_locks import mend_and_unlock
from ...workspace.publishing import syncing as merges
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from .messages import message_for


@define(eq=False, slots=False)
class SyncingSteps:
    _hub: Hub

    async def take(self, syncing: Syncing, git: Git) -> StepEnded:
        if syncing.step is OperationStep.COMMIT:
            return await self._merge(syncing, git)
        if syncing.session in self._hub.directory.sessions:
            await self._report(syncing)
        return StepEnded(syncing)

    async def _merge(self, syncing: Syncing, git: Git) -> StepEnded:
        session = self._hub.directory.latest(syncing.session)
        # Again, as this may have waited. No run can start in the worktree from now until it is over.
        worktree = occupancy.require_idle_worktree(session, self._hub.directory.active.values(), "sync")
        worktrees.require_repository(git)
        if not Path(worktree.path).exists():
            raise Refusal(
                f"Its folder is gone. Reply to {session.id} to have it made again.", Code.WRONG_STATE
            )
        await run_git(mend_and_unlock, git, worktree)
        if syncing.catches_up_with:
            await run_git(merges.catch_up, git, worktree, syncing.catches_up_with)
            return StepEnded(syncing)
        taken = await run_git(
            merges.take_in, git, worktree, syncing.sources, message_for(self._hub, session.id)
        )
        syncing = evolve(syncing, worktree=worktree, taken=tuple(taken))
        if (conflict := syncing.conflict) is None:
            return StepEnded(syncing)
        if session.plan or session.launch.shell:
            # A plan's task resolves it in a worktree of its own.
            await run_git(merges.abandon, git, worktree)
        if syncing.may_send_back and not (session.launch.shell or (session.plan and conflict.dropped)):
            return StepEnded(syncing)
        files = one_line(", ".join(conflict.conflicts), 600)
        text = f"It conflicts with {conflict.source} in {files}. Resolve that by hand in {worktree.path}."
        return StepEnded(
            syncing, StepOutcome.FAILED, Failure(text, Code.CONFLICT, {"files": list(conflict.conflicts)})
        )

    async def _report(self, syncing: Syncing) -> None:
        sessions, router = self._hub.directory.sessions, self._hub.router
        session, failure, conflict = sessions[syncing.session], syncing.failure, syncing.conflict
        for each in occupancy.sharers(session, sessions):
            await router.ask(each.id, Synced(bool(syncing.taken)))
        await router.ask(session.id, Synced(bool(syncing.taken), failure.text if failure else None))
        if conflict and not failure:
            files, source = conflict.conflicts, conflict.source
            instructions = landing_texts.to_resolve(source, files, None, is_merge_started=not session.plan)
            if conflict.dropped:
                instructions = landing_texts.to_move_off(source, conflict.dropped)
            cause = f"It conflicts with {source} in {one_line(', '.join(files), 200)}."
            await router.ask(session.id, SentBack(f"sync-{syncing.id}", cause, instructions))
        elif session.plan and syncing.taken:
            await router.ask(session.id, BranchMoved())
