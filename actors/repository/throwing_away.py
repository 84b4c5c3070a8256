"""The steps that remove a reviewer's worktree. Their order is in domain/repository/throwing_away.py."""

from attrs import define, evolve

from ...domain.repository import occupancy
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...domain.repository.throwing_away import ThrowingAway
from ...domain.session.review_gate import AssignmentEnded
from ...workspace.removing.retiring import retire_purged
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from .removing import delete_files, unregister


@define(eq=False, slots=False)
class ThrowingAwaySteps:
    _hub: Hub

    async def take(self, operation: ThrowingAway, git: Git) -> StepEnded:
        match operation.step:
            case OperationStep.SET_ASIDE:
                return await self._set_aside(operation, git)
            case OperationStep.UNREGISTER:
                return await unregister(operation, git)
            case OperationStep.DELETE:
                await delete_files(operation)
            case OperationStep.REPORT if operation.session in self._hub.directory.sessions:
                await self._hub.router.ask(operation.session, AssignmentEnded(operation.is_set_aside))
        return StepEnded(operation)

    async def _set_aside(self, operation: ThrowingAway, git: Git) -> StepEnded:
        directory = self._hub.directory
        session = directory.latest(operation.session)
        worktree = session.work.worktree
        visitor = occupancy.user_of_worktree(session, directory.sessions, at_rest_too=True, children_too=True)
        is_in_use = visitor or session.terminal.attached or (session.run and session.run.admitted)
        if worktree is None or worktree.status != "ready" or is_in_use:
            return StepEnded(operation, StepOutcome.SKIP)
        tip = await run_git(
            lambda git: retire_purged(git, worktree, operation.id, session.id, force=True), git
        )
        return StepEnded(evolve(operation, worktree=worktree, branch_tip=tip, is_set_aside=True))
