"""The steps that take files or a hunk out of a worktree.

Their order is in domain/repository/discarding.py.
"""

from attrs import evolve

from ...domain.repository.discarding import Discarding
from ...domain.repository.occupancy import require_idle_worktree
from ...domain.repository.operations import OperationStep, StepEnded, StepOutcome
from ...domain.session.record import Session
from ...domain.session.reviewing import FilesDiscarded
from ...workspace.making import worktrees
from ...workspace.making.stale_locks import mend_and_unlock
from ...workspace.review import discards
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import open_records, run_git, run_in_records


class DiscardingSteps:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def take(self, discarding: Discarding, git: Git) -> StepEnded:
        session = self._hub.directory.latest(discarding.session)
        match discarding.step:
            case OperationStep.EXAMINE:
                return await self._plan(discarding, session, git)
            case OperationStep.REWRITE if discarding.plan:
                records = await open_records(git, self._hub.folders, session)
                await run_in_records(
                    discards.carry_out, records, session, discarding.plan, is_undo=discarding.request.undo
                )
            case OperationStep.REPORT:
                outcome = None if discarding.failure else discarding.outcome
                await self._hub.router.ask(session.id, FilesDiscarded(outcome))
        return StepEnded(discarding)

    async def _plan(self, discarding: Discarding, session: Session, git: Git) -> StepEnded:
        latest = session.review.last_discard
        if latest and latest.key == discarding.request.key:
            return StepEnded(evolve(discarding, outcome=latest), StepOutcome.SKIP)
        # Again, as this may have waited. No run can start in the worktree from now until it is over.
        worktree = require_idle_worktree(session, self._hub.directory.active.values(), discarding.verb)
        worktrees.require_repository(git)
        await run_git(mend_and_unlock, git, worktree)
        records = await open_records(git, self._hub.folders, session)
        plan = await run_in_records(discards.plan, records, session, discarding.request)
        return StepEnded(evolve(discarding, worktree=worktree, plan=plan, outcome=plan.outcome))
