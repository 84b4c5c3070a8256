"""Takes one step of a repository's operation: gives it a git to use, and turns any error into its outcome."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from attrs import Factory, define

from ...domain.environment import MARK, Environment
from ...domain.errors import Code, Refusal
from ...domain.failure import Failure
from ...domain.repository.operations import (
    Batch,
    Discarding,
    Making,
    Merging,
    Operation,
    OperationStep,
    Publishing,
    Purging,
    Spare,
)
from ...domain.repository.publishing import git_failed
from ...domain.repository.steps import StepEnded, StepOutcome
from ...workspace.making.stale_locks import clear_stale_locks
from ...workspace.runner import Git, GitFailed
from ..environments import SessionEnvironments
from ..kernel.git_threads import run_git
from ..kernel.mailbox import internal_error
from ..workers import process_marks
from .discarding import DiscardingSteps
from .landing.batches import BatchSteps
from .making import MakingSteps
from .merging import MergingSteps
from .publishing import PublishingSteps
from .purging import PurgingSteps
from .spare_steps import SpareSteps

log = logging.getLogger(__name__)


@define(eq=False, slots=False)
class StepTaker:
    _making: MakingSteps
    spares: SpareSteps
    _merging: MergingSteps
    _batches: BatchSteps
    _purging: PurgingSteps
    _publishing: PublishingSteps
    _discarding: DiscardingSteps
    _environments: SessionEnvironments
    _on_step_ended: Callable[[], None]
    # The steps that are being taken, each with its git, by the operation's id.
    under_way: dict[str, tuple[Operation, Git]] = Factory(dict)

    def keep_environment(self, operation: Operation, environment: Environment) -> None:
        """Has git run in the environment of whoever asked. Without one, it runs in the session's."""
        with suppress(OSError):
            self._environments.keep(operation.id, environment)

    def forget_environment(self, operation: Operation) -> None:
        self._environments.forget(operation.id)

    async def take(self, project: str, operation: Operation) -> StepEnded:
        git = self._git(project, operation)
        self.under_way[operation.id] = operation, git
        try:
            return await self._take(operation, git)
        except (GitFailed, OSError) as error:
            failure = Failure(_explain(operation, str(error).rstrip(".")), Code.GIT_FAILED)
        except Refusal as refusal:
            failure = Failure.of(refusal)
        except Exception:
            log.exception("%s: the step “%s” crashed", operation.session, operation.step)
            failure = Failure.of(internal_error())
        finally:
            del self.under_way[operation.id]
            self._on_step_ended()
        return StepEnded(operation, StepOutcome.FAILED, failure)

    async def tidy_after_crash(self, project: str, operation: Operation) -> None:
        """Ends the git that an earlier supervisor left running, and clears the locks of a killed one."""
        await process_marks.sweep(self._environments.mark(operation.id))
        if operation.worktree:
            checkout = operation.checkout if isinstance(operation, Batch) else None
            # The step itself will say what is wrong with the repository.
            with suppress(Refusal, OSError):
                await run_git(clear_stale_locks, self._git(project, operation), operation.worktree, checkout)

    async def _take(self, operation: Operation, git: Git) -> StepEnded:
        match operation:
            case Making():
                return await self._making.take(operation, git)
            case Spare():
                return await self.spares.take(operation, git)
            case Merging():
                return await self._merging.take(operation, git)
            case Batch():
                return await self._batches.take(operation, git, partial(self._variables, marked_as=operation))
            case Purging():
                return await self._purging.take(operation, git)
            case Publishing():
                return await self._publishing.take(operation, git)
            case Discarding():
                return await self._discarding.take(operation, git)

    def _git(self, project: str, operation: Operation) -> Git:
        return Git(project, self._variables(operation, marked_as=operation))

    def _variables(self, operation: Operation, *, marked_as: Operation) -> dict[str, str]:
        environments = self._environments
        asked_for = operation.members[0] if isinstance(operation, Batch) else operation.id
        environment = environments.kept(asked_for) or environments.of(operation.session)
        variables = environment.variables | {"AGENT_BOARD_SESSION": operation.session}
        # The operation has a mark of its own, so that stopping the session can't kill git in the middle of a
        # step that must finish. What set-up starts is the session's, and what a post-merge hook starts is
        # the user's.
        is_sessions_own = operation.step in (OperationStep.SET_UP, OperationStep.TAKE_OVER)
        variables[MARK] = environments.mark(operation.session if is_sessions_own else marked_as.id)
        if operation.step is OperationStep.RUN_HOOK:
            del variables[MARK]
        return variables


def _explain(operation: Operation, cause: str) -> str:
    """Puts the complaint of git or the system into a sentence that says how things stand."""
    match operation:
        case Making() | Spare():
            return cause
        case Publishing():
            return git_failed(operation, cause)
        case Discarding(outcome=outcome) if outcome:
            return f"Not all files could be written: {cause}. Their changes are kept at {outcome.ref}."
        case Discarding():
            return f"No file was changed: {cause}. Put that right, then {operation.verb} again."
        case Purging():
            return f"{operation.session} could not be purged: {cause}. Put that right, then purge it again."
        case Merging(step=OperationStep.GIVE_BACK):
            return f"It is reverted, and will get its work back once this is put right: {cause}."
        case Merging(link=link) if link:
            return f"Not all could be tidied up afterwards: {cause}."
        case Merging(step=OperationStep.COMMIT):
            return f"Its work could not be committed: {cause}. Put that right, then merge again."
        case Batch(step=OperationStep.ROLL_BACK):
            return (
                f"{operation.checkout} is partly updated, and the merge can be neither finished nor undone "
                f"yet: {cause}. Put that right; it is tried again every few seconds."
            )
        case _:
            return f"Nothing was merged: {cause}. Put that right, then merge again."
