"""The steps that run a plan's `accept`. Their order is in domain/repository/accepting.py."""

from attrs import define, evolve

from ...domain.repository.accepting import Accepting
from ...domain.repository.operations import OperationStep, StepEnded
from ...domain.session.plans.running import AcceptEnded
from ...domain.session.record import Session
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from .landing.checking import CheckJob, LandingChecker
from .landing.passes import Passed, PassedChecks

_OUTPUT_KEPT = 8000


@define(eq=False, slots=False)
class AcceptingSteps:
    _hub: Hub
    _checker: LandingChecker
    _passes: PassedChecks

    async def take(self, accepting: Accepting, git: Git) -> StepEnded:
        plan = self._hub.directory.sessions.get(accepting.session)
        match accepting.step:
            case OperationStep.SELECT if plan:
                return StepEnded(await self._check(accepting, plan, git))
            case OperationStep.REGISTER if plan:
                await self._checker.make_worktree(accepting, git, is_confined=plan.sandbox is not None)
            case OperationStep.REPORT if plan and not accepting.stopped_because:
                failure = accepting.failure
                output = failure.text if failure else accepting.output
                ended = AcceptEnded(accepting.number, accepting.has_passed, output, could_run=not failure)
                await self._hub.router.ask(plan.id, ended)
        return StepEnded(accepting)

    async def _check(self, accepting: Accepting, plan: Session, git: Git) -> Accepting:
        tip = f"refs/heads/{accepting.worktree.branch}"
        commit, tree = (await run_git(lambda git: git("rev-parse", tip, f"{tip}^{{tree}}"), git)).split()
        job = CheckJob(accepting, commit, accepting.check, plan)
        async with self._checker.slots.taken_by_landing(_unseen):
            result = await self._checker.run(job, git, lambda _tail: None)
        if result.passed:
            # So that merging the plan does not run it again on the same files.
            await self._passes.add(
                plan.work.project, Passed(tree, await self._checker.set_up_of(job, git), job.check)
            )
        return evolve(accepting, has_passed=result.passed, output=result.output[-_OUTPUT_KEPT:])


async def _unseen(_: object) -> None:
    """The plan's row says that it is accepting, whether or not that waits for memory."""
