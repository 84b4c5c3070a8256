"""One repository's actor: the only code that makes or removes its worktrees, or moves its branches.

It keeps a list of operations, stores each at its next step, and starts that step as a job that reports back.
So it never waits for git itself, and one slow hook holds up only the operations that need the same worktree
or branch. Which step follows which is in domain/repository/steps.py, and whose turn it is in turns.py.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import trio
from attrs import evolve, frozen

from ...domain.errors import Refusal
from ...domain.repository import turns
from ...domain.repository.operations import Merging, Operation
from ...domain.repository.steps import Advanced, StepEnded, advance, cut_short, resumed, rule_of
from ..jobs import Jobs
from ..mailbox import Envelope, Mailbox, internal_error
from .journal import Journal
from .step_taker import StepTaker

# Seconds before a step that must succeed is taken again, or the store is tried again.
RETRY_SECONDS = 5.0
_STOPPED = "the session was stopped"


@frozen
class Submit:
    """Asks for an operation. The answer comes when it is over: the finished operation, or its refusal."""

    operation: Operation
    # Is called as it is accepted. It may refuse, or return False if the thing has been done already.
    is_needed: Callable[[], bool] = lambda: True


@frozen
class Interrupt:
    """Ends an operation's step and has it tidy up, as soon as it is at a step where that is safe."""

    operation_id: str


@frozen
class Proceed:
    """Has the actor go on with whatever is stored."""


Message = Submit | Interrupt | Proceed | StepEnded


class RepositoryActor:
    _jobs: Jobs[Message]

    def __init__(
        self, project: str, mailbox: Mailbox[Message], journal: Journal, steps: StepTaker, closing: trio.Event
    ) -> None:
        self._project = project
        self._mailbox = mailbox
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
        self._is_retrying_store = False

    async def run(self) -> None:
        """Returns when the repository has nothing left to do."""
        try:
            async with trio.open_nursery() as nursery:
                self._jobs = Jobs(nursery, self._mailbox)
                for operation in list(self._operations.values()):
                    self._follow(resumed(operation))
                await self._proceed()
                while self._journal.of(self._project) or not self._mailbox.is_empty:
                    await self._handle(await self._mailbox.take())
                    await self._proceed()
                nursery.cancel_scope.cancel()
        except Exception:
            # The operations are on disk, and go on when the actor is restarted.
            for operation_id in list(self._askers):
                self._answer(operation_id, internal_error())
            raise

    async def _handle(self, envelope: Envelope[Message]) -> None:
        message = envelope.message
        with envelope.refusing_on_error():
            match message:
                case Submit():
                    await self._accept(message, envelope)
                case Interrupt(operation_id) if operation_id in self._operations:
                    self._operations[operation_id] = operation = evolve(
                        self._operations[operation_id], stopped=True
                    )
                    if operation_id in self._running and rule_of(operation).stoppable:
                        self._running[operation_id].cancel()
                # A job of the actor that crashed before this one may have left its report behind.
                case StepEnded() if envelope.origin is self._jobs:
                    self._step_ended(message)
                case Proceed():
                    self._is_retrying_store = False

    async def _accept(self, submit: Submit, envelope: Envelope[Message]) -> None:
        operation = submit.operation
        if twin := next(
            (each for each in self._operations.values() if _is_same_merge(each, operation)), None
        ):
            self._askers[twin.id].append(envelope)
        elif submit.is_needed():
            await self._journal.write(
                self._project, turns.take_turns([*self._operations.values(), operation])
            )
            self._operations = {each.id: each for each in self._journal.of(self._project)}
            self._askers[operation.id].append(envelope)
            if envelope.sender:
                self._steps.keep_environment(operation, envelope.sender)
        else:
            envelope.answer(operation)

    def _step_ended(self, ended: StepEnded) -> None:
        operation_id = ended.operation.id
        del self._running[operation_id]
        # The session may have been stopped while the step ran.
        operation = evolve(ended.operation, stopped=self._operations[operation_id].stopped)
        advanced = advance(evolve(ended, operation=operation))
        self._follow(advanced)
        if advanced.is_stuck and ended.failure:
            self._stuck.add(operation_id)
            self._answer(operation_id, ended.failure.as_refusal())

    def _follow(self, advanced: Advanced) -> None:
        operation = advanced.operation
        self._operations[operation.id] = operation
        if advanced.is_over:
            self._finished.append(self._operations.pop(operation.id))

    async def _proceed(self) -> None:
        """Stores what has been decided, and only then starts the steps and answers that follow from it."""
        for operation in list(self._operations.values()):
            if operation.stopped and rule_of(operation).stoppable and operation.id not in self._running:
                self._follow(advance(cut_short(operation, _STOPPED)))
        operations = turns.take_turns(list(self._operations.values()))
        self._operations = {operation.id: operation for operation in operations}
        try:
            await self._journal.write(self._project, operations)
        except Refusal as refusal:
            self._wait_for_store(refusal)
            return
        while self._finished:
            finished = self._finished.pop()
            self._steps.forget_environment(finished)
            self._answer(finished.id, finished.failure.as_refusal() if finished.failure else finished)
        for operation in turns.due(operations, self._running, closing=self._closing.is_set()):
            self._running[operation.id] = scope = trio.CancelScope()
            self._jobs.start(partial(self._take_step, operation, scope))

    def _wait_for_store(self, refusal: Refusal) -> None:
        waiting = Refusal(f"{refusal} It then goes on by itself.", refusal.code)
        for operation in (*self._operations.values(), *self._finished):
            self._answer(operation.id, operation.failure.as_refusal() if operation.failure else waiting)
        if not self._is_retrying_store:
            self._is_retrying_store = True
            self._jobs.start(_proceed_later)

    async def _take_step(self, operation: Operation, scope: trio.CancelScope) -> Message:
        if operation.id in self._stuck:
            self._stuck.remove(operation.id)
            await trio.sleep(RETRY_SECONDS)
        if operation.id in self._interrupted:
            self._interrupted.remove(operation.id)
            await self._steps.tidy_after_crash(self._project, operation)
        with scope:
            return await self._steps.take(self._project, operation)
        return cut_short(operation, _STOPPED)

    def _answer(self, operation_id: str, answer: Operation | Refusal) -> None:
        for asker in self._askers.pop(operation_id, ()):
            asker.answer(answer)


async def _proceed_later() -> Message:
    await trio.sleep(RETRY_SECONDS)
    return Proceed()


def _is_same_merge(under_way: Operation, asked: Operation) -> bool:
    """True if a request repeats a merge that is under way, and so should only wait for its answer."""
    if not (
        isinstance(under_way, Merging) and isinstance(asked, Merging) and under_way.session == asked.session
    ):
        return False
    is_decided = under_way.landed or under_way.failure or under_way.stopped
    return not is_decided or (asked.request.key is not None and asked.request == under_way.request)
