"""Takes one step of a repository's operation: gives it a git to use, and turns any error into its outcome."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from attrs import Factory, define

from ...domain.environment import MARK, Environment
from ...domain.errors import Code, Refusal
from ...domain.failure import Failure
from ...domain.repository.merging import Batch
from ...domain.repository.operations import Operation, OperationStep, StepEnded, StepOutcome
from ...workspace.making.stale_locks import clear_stale_locks
from ...workspace.runner import Git, GitFailed
from ..environments import SessionEnvironments
from ..kernel.git_threads import run_git
from ..kernel.mailbox import internal_error
from ..workers import process_marks
from .landing.checking import NowhereToCheck

log = logging.getLogger(__name__)


@define(eq=False, slots=False)
class StepTaker:
    # The function that takes a step, for each kind of operation.
    _takers: Mapping[type[Operation], Callable[[Any, Git], Awaitable[StepEnded]]]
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
            return await self._takers[type(operation)](operation, git)
        except NowhereToCheck:
            if not operation.has_registered:
                return StepEnded(operation, StepOutcome.NOWHERE_TO_CHECK)
            cause = "the worktree for the check was deleted meanwhile, and a check must leave its .git alone"
            failure = Failure(operation.explain(cause))
        except (GitFailed, OSError) as error:
            failure = Failure(operation.explain(str(error).rstrip(".")), Code.GIT_FAILED)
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

    def _git(self, project: str, operation: Operation) -> Git:
        return Git(project, self.variables(operation, marked_as=operation))

    def variables(self, operation: Operation, *, marked_as: Operation) -> dict[str, str]:
        """Returns the environment of an operation's programs. A batch marks its members' as its own."""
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
