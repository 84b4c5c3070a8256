"""One repository's actor: the only code that makes or removes its worktrees, or moves its branches.

It keeps a list of operations, stores each at its next step, and starts that step as a job that reports back.
So it never waits for git itself, and one slow hook holds up only the operations that need the same worktree
or branch. Which step follows which is in domain/repository/operations.py, whose turn it is in turns.py, and
which merges land together in queue.py.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import trio
from attrs import evolve, frozen

from ...domain.errors import Code, Refusal
from ...domain.repository import queue, turns
from ...domain.repository.forecasting import Forecasting, has_real_landing
from ...domain.repository.merging import Batch, Merging
from ...domain.repository.operations import Advanced, Operation, StepEnded, advance, cut_short, resumed
from ...domain.session.parts.run import Awake
from ...protocol.request import new_id
from ..kernel.actor import Actor
from ..kernel.mailbox import Envelope, Mailbox, internal_error
from .journal import Journal
from .step_taker import StepTaker

# Seconds before a step that must succeed is taken again, or the store is tried again.
RETRY_SECONDS = 5.0


@frozen
class Submit:
    """Asks for an operation. The answer comes when it is over: the finished operation, or its refusal."""

    operation: Operation
    # Is called as it is accepted. It may refuse, or return False if the thing has been done already.
    is_needed: Callable[[], bool] = lambda: True


@frozen
class SubmitTogether:
    """Asks for several operations, which are stored in one write.

    The answer comes once they are. It has an envelope for each, which is answered as a `Submit` is.
    """

    submits: tuple[Submit, ...]


@frozen
class Interrupt:
    """Ends an operation's step and has it tidy up, as soon as it is at a step where that is safe."""

    operation_id: str
    # A clause for the row.
    cause: str = "the session was stopped"


@frozen
class Proceed:
    """Has the actor go on with whatever is stored."""


Message = Submit | SubmitTogether | Interrupt | Proceed | StepEnded


class RepositoryActor(Actor[Message]):
    tick = Proceed()

    def __init__(
        self, project: str, mailbox: Mailbox[Message], journal: Journal, steps: StepTaker, closing: trio.Event
    ) -> None:
        super().__init__(mailbox)
        self._project = project
        self._journal = journal
        self._steps = steps
        self._closing = closing
        # What has been decided, oldest first. It is ahead of the journal only while the store fails.
        self._operations = {operation.id: operation for operation in journal.of(project)}
        # Those that a crash interrupted, whose git may have left processes and locks behind.
        self._interrupted = set(self._operations)
        self._running: dict[str, trio.CancelScope] = {}
        self._stuck: set[str] = set()
        self._askers: dict[str, list[Envelope[Message]]] = defaultdict(list)
        # Those that are over, whose askers are answered once that is stored.
        self._finished: list[Operation] = []
        self._store_retry_at = math.inf

    async def begin(self) -> None:
        for operation in list(self._operations.values()):
            self._follow(resumed(operation))
        await self.catch_up()

    def has_work(self) -> bool:
        return bool(self._journal.of(self._project))

    def alarm(self) -> Awake:
        return self._store_retry_at

    async def crashed(self, error: BaseException) -> None:
        # The operations are on disk, and go on when the actor is restarted.
        for operation_id in list(self._askers):
            self._answer(operation_id, internal_error())

    async def handle(self, envelope: Envelope[Message]) -> None:
        match message := envelope.message:
            case Submit():
                await self._accept([(message, envelope)])
            case SubmitTogether(submits):
                tickets = [Envelope[Message](each, envelope.sender) for each in submits]
                await self._accept(list(zip(submits, tickets, strict=True)))
                envelope.answer(tickets)
            case Interrupt(operation_id, cause) if operation_id in self._operations:
                operation = self._operations[operation_id]
                self._operations[operation_id] = evolve(
                    operation, stopped_because=operation.stopped_because or cause
                )
            case StepEnded():
                self._step_ended(message)
            case Proceed():
                self._store_retry_at = math.inf

    async def _accept(self, requests: list[tuple[Submit, Envelope[Message]]]) -> None:
        operations = dict(self._operations)
        askers: list[tuple[Operation, Envelope[Message]]] = []
        for submit, envelope in requests:
            with envelope.refusing_on_error():
                operation = submit.operation
                if twin := _merge_under_way(operation, operations.values()):
                    askers.append((twin, envelope))
                elif submit.is_needed():
                    operation.require_room(list(operations.values()))
                    operations[operation.id] = operation
                    askers.append((operation, envelope))
                else:
                    envelope.answer(operation)
        known = set(self._operations)
        if operations.keys() != known:
            await self._journal.write(self._project, turns.take_turns(list(operations.values())))
            self._operations = {each.id: each for each in self._journal.of(self._project)}
        for operation, envelope in askers:
            self._askers[operation.id].append(envelope)
            if envelope.sender and operation.id not in known:
                self._steps.keep_environment(operation, envelope.sender)

    def _step_ended(self, ended: StepEnded) -> None:
        operation_id = ended.operation.id
        del self._running[operation_id]
        # The session may have been stopped while the step ran.
        operation = evolve(ended.operation, stopped_because=self._operations[operation_id].stopped_because)
        advanced = advance(evolve(ended, operation=operation))
        self._follow(advanced)
        if advanced.is_stuck and ended.failure:
            self._stuck.add(operation_id)
            for waiting in operation.members if isinstance(operation, Batch) else [operation_id]:
                self._answer(waiting, ended.failure.as_refusal())

    def _follow(self, advanced: Advanced) -> None:
        operation = advanced.operation
        self._operations[operation.id] = operation
        if not advanced.is_over:
            return
        self._finished.append(self._operations.pop(operation.id))
        if sequel := operation.sequel():
            self._operations[sequel.id] = sequel
        if isinstance(operation, Batch):
            members = (self._operations[member] for member in operation.members)
            for settled in queue.settle(operation, [each for each in members if isinstance(each, Merging)]):
                self._follow(settled)

    def _heed_stops(self) -> None:
        """Cuts short the steps of stopped operations. A batch goes first, as its members must wait for it."""
        for batch in [each for each in self._operations.values() if isinstance(each, Batch)]:
            self._operations[batch.id] = queue.with_stops_passed_on(batch, self._operations)
            self._heed_stop(self._operations[batch.id])
        for forecasting in [each for each in self._operations.values() if isinstance(each, Forecasting)]:
            if has_real_landing(self._operations.values()):
                self._operations[forecasting.id] = evolve(forecasting, stopped_because="work is landing")
        operations = list(self._operations.values())
        for operation in operations:
            if operation.stopped_because and not queue.is_in_a_batch(operation, operations):
                self._heed_stop(operation)

    def _heed_stop(self, operation: Operation) -> None:
        if not (operation.stopped_because and operation.rule.stoppable):
            return
        if operation.id in self._running:
            self._running[operation.id].cancel()
        else:
            self._follow(advance(cut_short(operation, operation.stopped_because)))

    async def catch_up(self) -> None:
        """Stores what has been decided, and only then starts the steps and answers that follow from it."""
        self._heed_stops()
        operations = list(self._operations.values())
        operations = turns.take_turns([*operations, *queue.new_batches(operations, new_id)])
        self._operations = {operation.id: operation for operation in operations}
        try:
            await self._journal.write(self._project, operations)
        except Refusal as refusal:
            self._wait_for_store(refusal)
            return
        while self._finished:
            finished = self._finished.pop()
            self._steps.forget_environment(finished)
            self._answer(finished.id, finished.refusal.as_refusal() if finished.refusal else finished)
        for operation in turns.due(operations, self._running, closing=self._closing.is_set()):
            self._running[operation.id] = scope = trio.CancelScope()
            self.jobs.start(partial(self._take_step, operation, scope))

    def _wait_for_store(self, refusal: Refusal) -> None:
        waiting = Refusal(f"{refusal} It then goes on by itself.", refusal.code)
        for operation in (*self._operations.values(), *self._finished):
            self._answer(operation.id, operation.refusal.as_refusal() if operation.refusal else waiting)
        self._store_retry_at = min(self._store_retry_at, self.timer.awake + RETRY_SECONDS)

    async def _take_step(self, operation: Operation, scope: trio.CancelScope) -> Message:
        if operation.id in self._stuck:
            self._stuck.remove(operation.id)
            await trio.sleep(RETRY_SECONDS)
        if operation.id in self._interrupted:
            self._interrupted.remove(operation.id)
            await self._steps.tidy_after_crash(self._project, operation)
        with scope:
            return await self._steps.take(self._project, operation)
        return cut_short(operation, self._operations[operation.id].stopped_because or "it was stopped")

    def _answer(self, operation_id: str, answer: Operation | Refusal) -> None:
        for asker in self._askers.pop(operation_id, ()):
            asker.answer(answer)


def _merge_under_way(asked: Operation, operations: Iterable[Operation]) -> Merging | None:
    """Returns the merge that a request repeats, and whose answer it should only wait for."""
    if not isinstance(asked, Merging):
        return None
    request = asked.request
    for other in operations:
        if not (isinstance(other, Merging) and other.session == asked.session):
            continue
        if request.key is not None and request.key == other.request.key:
            return other
        if other.step in queue.UNSETTLED and not other.stopped_because:
            if evolve(request, key=other.request.key, wait=other.request.wait) != other.request:
                raise Refusal(
                    f"{asked.session} is queued already, with other options. "
                    f"`agent-board stop {asked.session}` takes it out of the queue.",
                    Code.WRONG_STATE,
                )
            return other
    return None
