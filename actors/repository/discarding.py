"""The steps that take files or a hunk out of a worktree. Their order is in domain/repository/steps.py."""

from attrs import evolve

from ...domain.repository.operations import Discarding, OperationStep
from ...domain.repository.publishing import require_publishable
from ...domain.repository.steps import StepEnded, StepOutcome
from ...domain.session import events
from ...domain.session.record import Session
from ...workspace.making import worktrees
from ...workspace.making.stale_locks import mend_and_unlock
from ...workspace.review import discards
from ...workspace.runner import Git
from ..git_threads import run_git
from ..roster.directory import Directory
from ..roster.router import Router


class DiscardingSteps:
    def __init__(self, directory: Directory, router: Router) -> None:
        self._directory = directory
        self._router = router

    async def take(self, discarding: Discarding, git: Git) -> StepEnded:
        session = self._directory.latest(discarding.session)
        match discarding.step:
            case OperationStep.EXAMINE:
                return await self._plan(discarding, session, git)
            case OperationStep.REWRITE if discarding.plan:
                await run_git(
                    discards.carry_out, git, session, discarding.plan, is_undo=discarding.request.undo
                )
            case OperationStep.REPORT:
                outcome = None if discarding.failure else discarding.outcome
                await self._router.ask(session.id, events.FilesDiscarded(outcome))
        return StepEnded(discarding)

    async def _plan(self, discarding: Discarding, session: Session, git: Git) -> StepEnded:
        latest = session.review.last_discard
        if latest and latest.key == discarding.request.key:
            return StepEnded(evolve(discarding, outcome=latest), StepOutcome.SKIP)
        # Again, as this may have waited. No run can start in the worktree from now until it is over.
        worktree = require_publishable(session, self._directory.active.values(), discarding.verb)
        return StepEnded(await run_git(_planned, git, evolve(discarding, worktree=worktree), session))


def _planned(git: Git, discarding: Discarding, session: Session) -> Discarding:
    worktrees.require_repository(git)
    mend_and_unlock(git, discarding.worktree)
    plan = discards.plan(git, session, discarding.request)
    return evolve(discarding, plan=plan, outcome=plan.outcome)
