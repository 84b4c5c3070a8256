"""One session's actor: it feeds its mailbox to the state machine and carries out the effects."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol, assert_never

import trio
from attrs import Factory, define

from ...domain.environment import Environment
from ...domain.errors import Refusal, first_leaf
from ...domain.session import commands, effects, events
from ...domain.session.events import Event
from ...domain.session.lifecycle import Input, transition
from ...domain.session.parts.usage import Usage
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.session.step import Context
from ...domain.session.watchdog import next_alarm
from ...pi import rpc, session_file
from ..jobs import Jobs
from ..services import Services
from .git_driver import GitDriver
from .pi_driver import PiDriver
from .shell_driver import run_job

log = logging.getLogger(__name__)

# An alarm this late means that the machine or this process was suspended.
_OVERSLEPT = 2.0
# Whoever sent one of these is told that it was done only once it is on disk.
_ACKNOWLEDGED = (
    commands.Command | events.StartWithoutPrompt | events.Adopted | events.HandedOver
    | events.Delegated | events.NewsReturned | events.NewsArrived | events.MailArrived
)  # fmt: skip
_HARD_TO_REDO = events.Ended | events.Prepared | events.Switched | events.Drafted
_BORROWED = "Its original environment is gone, so it runs in that of {}."


class Roster(Protocol):
    def waiting_for(self, session: Session) -> str | None: ...
    def release(self, session: Session) -> events.Released | str: ...
    def track(self, session: Session) -> None: ...
    def publish(self, session: Session) -> None: ...
    def retire(self, session_id: str) -> None: ...


@define
class Letter:
    content: Input
    sender: Environment | None = None
    # A worker or a generation of jobs. Once that is ended, what it reported is stale.
    origin: object = None
    handled: trio.Event = Factory(trio.Event)
    refusal: Refusal | None = None


class SessionActor:
    _nursery: trio.Nursery
    _driver: PiDriver
    _jobs: Jobs

    def __init__(self, session: Session, services: Services, roster: Roster) -> None:
        self.session = session
        self._services = services
        self._roster = roster
        self.mailbox, self._letters = trio.open_memory_channel[Letter](64)
        self._stored: Session | None = None
        self._begun = False
        self._slept = 0.0
        # From the latest command, in case the session's own environment is gone.
        self._offered: Environment | None = None

    async def run(self) -> None:
        while True:
            try:
                async with trio.open_nursery() as nursery:
                    self._driver = PiDriver(self._services, nursery, self._report)
                    self._nursery, self._jobs = nursery, Jobs(nursery, self._report)
                    await self._serve()
                    nursery.cancel_scope.cancel()
                return
            except Exception as error:
                log.exception("%s: the session's actor crashed", self.session.id)
                await self._fail(first_leaf(error))

    async def _fail(self, error: BaseException) -> None:
        try:
            await self._apply(events.Crashed(f"{type(error).__name__}: {error}"))
        except Exception:
            log.exception("%s: and so did its clean-up", self.session.id)
            await self._apply(events.Ended(False, Usage(), self.session.conversation.audited_to, None))

    async def _report(self, origin: object, event: Event) -> None:
        await self.mailbox.send(Letter(event, origin=origin))

    async def _serve(self) -> None:
        while self.session.active or self._letters.statistics().current_buffer_used:
            letter = await self._next_letter()
            try:
                if letter.origin in (None, self._driver.worker, self._jobs):
                    self._offered = letter.sender or self._offered
                    await self._apply(letter.content)
            except Refusal as refusal:
                letter.refusal = refusal
            except BaseException:
                letter.refusal = Refusal(f"Internal error. See {self._services.address.log_file}.")
                raise
            finally:
                letter.handled.set()
        self._letters.close()
        self._roster.retire(self.session.id)

    async def _next_letter(self) -> Letter:
        began = trio.current_time()
        # A stored session's alarms were set by another supervisor's clock, so its first letter comes first.
        alarm = next_alarm(self.session, self._services.settings) if self._begun else math.inf
        due, self._begun = max(alarm + self._slept, began), True
        letter = Letter(events.Tick())
        with trio.move_on_at(due):
            letter = await self._letters.receive()
        if trio.current_time() > due + _OVERSLEPT:
            self._slept += trio.current_time() - began
        return letter

    def _decide(self, content: Input) -> tuple[Session, list[effects.Effect]]:
        """With all that follows at once, so that it takes one commit and no passing state is shown."""
        services = self._services
        context = Context(time.time(), trio.current_time() - self._slept, services.settings, services.closing)
        session, todo = transition(self.session, content, context)
        if session.run and session.state is State.QUEUED and not session.ending and not services.closing:
            release = self._roster.release(session) if session.family.deferred else None
            if isinstance(release, events.Released):
                session, release = transition(session, release, context)[0], None
            admission = events.Admission(release or self._roster.waiting_for(session))
            session, more = transition(session, admission, context)
            todo += more
        if todo and isinstance(locate := todo[-1], effects.Locate):
            session, more = transition(session, _located(session, locate), context)
            todo[-1:] = more
        return session, todo

    async def _apply(self, content: Input) -> None:
        services, before = self._services, self.session
        session, todo = self._decide(content)
        self._roster.track(session)
        if isinstance(content, _ACKNOWLEDGED):
            await self._keep(session, content)
            self._stored = session
        elif (
            isinstance(content, _HARD_TO_REDO)
            or (
                session.conversation.flight
                and before.conversation.flight
                and session.conversation.flight.ahead != before.conversation.flight.ahead
            )
            or (session.state.settled and session.state is not before.state)
        ):
            # What a person may act on, such as a question, is on disk before it is shown.
            await services.persister.save_or_retry(session)
        elif not isinstance(content, events.Streamed | events.Printed):
            services.persister.save_soon(session)
        self.session = session
        self._roster.publish(session)
        for effect in todo:
            for event in await self._perform(effect):
                if event:
                    await self._apply(event)

    async def _keep(self, session: Session, command: Input) -> None:
        """A command that can't be stored is undone and refused."""
        persister = self._services.persister
        if isinstance(command, commands.Stop):
            # Stopping may be the very way to free the disk.
            await persister.save_or_retry(session)
            return
        try:
            await persister.save(session)
        except Refusal:
            self._roster.track(self.session)
            if self.session.id in self._services.feed.rows:
                persister.save_soon(self.session)
            raise

    async def _perform(self, effect: effects.Effect) -> Sequence[Event | None]:
        driver = self._driver
        match effect:
            case effects.Spawn():
                environment = await self._environment()
                return [await driver.spawn(self.session, environment)]
            case effects.End():
                jobs, self._jobs = self._jobs, Jobs(self._nursery, self._report)
                return await driver.end(self.session, jobs, sweep=effect.sweep)
            case effects.Locate():
                return [_located(self.session, effect)]
            case effects.Deliver():
                return [await driver.deliver(self.session, effect, stored=self._stored is self.session)]
            case effects.Confirm():
                return [await driver.confirm(self.session)]
            case effects.WriteName():
                await driver.write_name(self.session)
            case effects.ClearQueue():
                driver.send(rpc.CLEAR_QUEUE)
            case effects.SendAnswer():
                driver.send(rpc.answer(effect.dialog))
            case effects.Pause():
                driver.send(rpc.pause(eager=effect.eager))
            case effects.Summarize():
                driver.summarize(effect)
            case effects.PrepareWorktree():
                self._jobs.start(GitDriver(self.session, await self._environment(), self._services).prepare)
            case effects.RunCheck():
                self._jobs.start(GitDriver(self.session, await self._environment(), self._services).check)
            case effects.RunShell():
                return [await self._run_shell()]
            case effects.Measure():
                self._jobs.start(self._git().measure)
            case effects.Land():
                return [await self._git().land(effect)]
            case effects.RemoveWorktree():
                return [await self._git().clear_away(effect.tip)]
            case _:
                assert_never(effect)
        return []

    async def _run_shell(self) -> Event | None:
        environment = await self._environment()
        try:
            await self._services.persister.save(self.session)
        except Refusal as refusal:
            return events.Exited(127, str(refusal))
        self._jobs.start(
            partial(run_job, self.session, environment, self._services, partial(self._report, self._jobs))
        )
        return None

    def _git(self) -> GitDriver:
        services = self._services
        environment = services.environments.get(self.session.id) or self._offered or services.environment
        return GitDriver(self.session, environment, services)

    async def _environment(self) -> Environment:
        services = self._services
        if environment := services.environments.get(self.session.id):
            return environment
        environment = self._offered or services.environment
        whose = "whoever last replied" if self._offered else "whoever started the supervisor"
        services.endpoints.repair()
        with suppress(OSError):
            services.environments.put(self.session.id, environment)
        await self._apply(events.Noted("environment", _BORROWED.format(whose)))
        return environment


def _located(session: Session, effect: effects.Locate) -> Event:
    return events.Located(effect.reply_id, session_file.size(session.conversation.file))
