"""What the rest of the supervisor can ask of a repository. Each request goes to that repository's actor."""

from typing import TypeVar

import trio

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.repository.deleting import Deleting
from ...domain.repository.forecasting import Forecasting, has_real_landing
from ...domain.repository.leaving import Leaving
from ...domain.repository.making import Making, Spare
from ...domain.repository.merging import Batch
from ...domain.repository.operations import Operation, OperationStep
from ...domain.repository.purging import Purging
from ...domain.session.record import Session
from ...protocol.request import new_id
from ...workspace.making import mending
from ..hub import Hub
from ..kernel.mailbox import ActorPool, Mailbox
from .actor import Interrupt, Message, Proceed, RepositoryActor, Submit
from .journal import Journal
from .landing_queues import LandingQueues
from .spare_steps import SpareSteps
from .spare_worktrees import SpareWorktrees
from .step_taker import StepTaker

# How long a stop waits for what it interrupted to be tidied up. That goes on afterwards if need be.
_TIDY_SECONDS = 5.0
_DELETE_SECONDS = 2.0


Asked = TypeVar("Asked", bound=Operation)


class Repositories:
    def __init__(self, hub: Hub, journal: Journal, steps: StepTaker, spare_steps: SpareSteps) -> None:
        self._hub = hub
        self._journal = journal
        self._steps = steps
        self._actors = ActorPool(hub.branches["repositories"], self._serve)
        self.queues = LandingQueues(self._actors, hub.directory, journal)
        self.spares = SpareWorktrees(hub, self._actors, journal, spare_steps)

    def recover(self) -> None:
        """Has each repository go on with what an earlier supervisor left unfinished."""
        for project in self._journal.by_project:
            self._actors.nudge(project, Proceed())

    async def make_ready(self, session: Session) -> Making:
        """Returns once the session's worktree is fit to work in and its row says so. Cancelling undoes it."""
        assert session.work.worktree
        if session.work.worktree.status == "planned":
            await self.spares.hand_over(session)
        making = Making(id=new_id(), session=session.id, worktree=session.work.worktree)
        made = await self.while_awaited(session, making)
        self.spares.delete_unfit(session, made)
        return made

    async def mend(self, session: Session) -> None:
        """Repairs or unpacks the session's worktree if need be, so that its changes can be read."""
        if (worktree := session.work.worktree) and mending.needs_mending(worktree):
            only_mend = not mending.is_packed(worktree)
            await self.while_awaited(
                session, Making(id=new_id(), session=session.id, worktree=worktree, only_mend=only_mend)
            )

    async def carry_out(self, session: Session, operation: Asked, asker: Environment) -> Asked:
        """Returns an operation as it ended, or raises its refusal. It goes on if the asker leaves."""
        ended: Asked = await self._actors.ask(session.work.project, Submit(operation), asker)
        return ended

    async def while_awaited(self, session: Session, operation: Asked) -> Asked:
        """Is like `carry_out`, but cancelling interrupts the operation."""
        try:
            ended: Asked = await self._actors.ask(session.work.project, Submit(operation))
        except trio.Cancelled:
            self._actors.tell_soon(session.work.project, Interrupt(operation.id))
            raise
        return ended

    async def stop(self, session: Session) -> None:
        """Interrupts the session's merge, commit or push, or the making of its worktree, with any hook."""
        ids = {each.id for each in self._operations_of(session) if not isinstance(each, Purging)}
        for operation_id in ids:
            await self._actors.tell(session.work.project, Interrupt(operation_id))
        with trio.move_on_after(_TIDY_SECONDS):
            await self._hub.directory.changed.until(
                lambda: not any(each.id in ids for each in self._operations_of(session))
            )

    async def let_deleting_finish(self, session: Session) -> None:
        """Waits a moment for the files of a purged worktree to go. Those of a large one go afterwards."""

        def is_deleting() -> bool:
            operations = self._journal.of(session.work.project)
            return any(isinstance(each, Deleting) and each.session == session.id for each in operations)

        with trio.move_on_after(_DELETE_SECONDS):
            await self._hub.directory.changed.until(lambda: not is_deleting())

    def require_restorable(self, session: Session) -> None:
        """Refuses once a purge has been let go ahead, as the row could come back without its files."""
        for operation in self._operations_of(session):
            if isinstance(operation, Purging) and operation.step not in (
                OperationStep.INSPECT,
                OperationStep.REPORT,
            ):
                raise Refusal(f"{session.id} is being purged, so it can't be restored.", Code.WRONG_STATE)

    async def remove_after_move(self, project: str, leaving: Leaving) -> Leaving:
        ended: Leaving = await self._actors.ask(project, Submit(leaving))
        return ended

    def holds_worktree_of(self, session: Session) -> bool:
        """True while an operation has the session's worktree, which may then be half made or about to go."""
        operations = self._journal.of(session.work.project)
        return any(
            each.holding and worktree.path == session.work.checkout
            for each in operations
            for worktree in each.worktrees
        )

    async def until_worktree_is_free(self, session: Session) -> None:
        await self._hub.directory.changed.until(lambda: not self.holds_worktree_of(session))

    def is_landing(self, project: str) -> bool:
        return has_real_landing(self._journal.of(project))

    def require_no_checking(self, project: str) -> None:
        """Refuses while an operation may need the repository's landing worktree."""
        if any(each.may_need_landing_worktree for each in self._journal.of(project)):
            raise Refusal("Work is being checked there.", Code.IN_USE)

    def has_operation_of(self, session: Session) -> bool:
        return bool(self._operations_of(session))

    def has_operation_on_worktree(self, session: Session) -> bool:
        """Unlike `holds_worktree_of`, this counts an operation that waits its turn too."""
        operations = self._journal.of(session.work.project)
        worktrees = (each for operation in operations for each in operation.worktrees)
        return any(worktree.path == session.work.checkout for worktree in worktrees)

    def git_waited_for(self, session: Session) -> str | None:
        """Names what the making of a session's worktree is waiting for, unless that is its set-up script."""
        for operation in self._operations_of(session):
            if isinstance(operation, Making | Spare) and operation.id in self._steps.under_way:
                command = self._steps.under_way[operation.id][1].leash.command
                return f"git {command}" if command else None
        return "git, which is busy with other sessions"

    @property
    def has_work(self) -> bool:
        return bool(self._journal.by_project)

    @property
    def is_taking_steps(self) -> bool:
        """True while a step is under way that is better finished than begun again, which a check is not."""
        patient = (OperationStep.SELECT, OperationStep.WAIT_FOR_WRITER, OperationStep.WAIT_FOR_TASK)
        return any(operation.step not in patient for operation, _ in self._steps.under_way.values())

    @property
    def is_changing_a_checkout(self) -> bool:
        """True while one of the user's checkouts may be half updated."""
        return any(
            operation.step in (OperationStep.SWAP, OperationStep.ROLL_BACK)
            for operation, _ in self._steps.under_way.values()
        )

    def _operations_of(self, session: Session) -> list[Operation]:
        operations = self._journal.of(session.work.project)
        return [
            each
            for each in operations
            if each.session == session.id and not isinstance(each, Batch | Forecasting | Deleting)
        ]

    async def _serve(self, project: str, mailbox: Mailbox[Message]) -> None:
        await RepositoryActor(project, mailbox, self._journal, self._steps, self._hub.closing).run()
