"""One session's actor: it feeds its mailbox to the state machine, and carries out the effects.

The state machine is domain/session/lifecycle.py. The actor lives only while its session is active.
"""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import assert_never

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session import effects
from ...domain.session.budget import spent_plan_of
from ...domain.session.delivery import Located, Unsaved
from ...domain.session.fencing import FenceChosen
from ...domain.session.inputs import Event, Input
from ...domain.session.lifecycle import apply_input
from ...domain.session.parts.notes import Topic
from ...domain.session.parts.run import Awake, Wait
from ...domain.session.parts.usage import Usage
from ...domain.session.progress import Noted
from ...domain.session.provider_waits import Admission
from ...domain.session.record import Session
from ...domain.session.recovery import Crashed, Ended, Recover
from ...domain.session.shell_jobs import Exited
from ...domain.session.state import State
from ...domain.session.transition import Context
from ...domain.session.watchdog import Tick, next_alarm
from ...pi import rpc, session_file
from ...workspace.confinement.bubblewrap import further_worktrees
from ..hub import Hub
from ..kernel.actor import Actor
from ..kernel.jobs import Jobs
from ..kernel.mailbox import Envelope, Mailbox
from ..roster import memory
from ..roster.router import Purged
from . import shell_driver
from .checker import Checker
from .git_driver import GitDriver, Report
from .keeper import Keeper
from .pi_driver import PiDriver

log = logging.getLogger(__name__)

_BORROWED = "Its original environment is gone, so it runs in that of {}."


class SessionActor(Actor[Input]):
    tick = Tick()

    def __init__(
        self,
        hub: Hub,
        session: Session,
        mailbox: Mailbox[Input],
        git: GitDriver,
        checker: Checker,
        review: Callable[[Session, Environment, Report], Awaitable[Event]],
    ) -> None:
        super().__init__(mailbox)
        self._hub = hub
        self._session = session
        self._git = git
        self._checker = checker
        self._review = review
        self._keeper = Keeper(hub)
        self._pi = PiDriver(hub)
        # The user's other worktrees, as they were when its Pi was started.
        self._fenced_off: set[Path] = set()
        # The environment of the latest command, in case the session's own is gone.
        self._offered: Environment | None = None

    def has_work(self) -> bool:
        session = self._session
        return session.active and not (session.id in self._hub.leaving and session.is_quiet)

    def alarm(self) -> Awake:
        return next_alarm(self._session, self._hub.settings.current)

    def heeds(self, origin: object) -> bool:
        return origin in (None, self.jobs, self._pi.worker)

    async def handle(self, envelope: Envelope[Input]) -> None:
        self._offered = envelope.sender or self._offered
        if isinstance(envelope.message, Purged):
            await self._forget()
        else:
            await self._apply(envelope.message)
        envelope.answer()

    async def crashed(self, error: BaseException) -> None:
        """Fails the session, so that a restart does not repeat the crash."""
        try:
            await self._apply(Crashed(f"{type(error).__name__}: {error}"))
        except Exception:
            log.exception("%s: the clean-up after a crash failed too", self._session.id)
            await self._apply(Ended(False, Usage(), self._session.conversation.audited_to, None))
        if self._session.active:
            self._hub.router.nudge(self._session.id, Recover())

    async def _forget(self) -> None:
        if not self._session.archived:
            raise Refusal(f"{self._session.id} was restored meanwhile, so its row stays.", Code.WRONG_STATE)
        await self._keeper.forget(self._session)
        self._hub.environments.forget(self._session.id)
        self.is_leaving = True

    async def _apply(self, message: Input) -> None:
        session, todo = self._decide(message)
        await self._keeper.keep(self._session, session, message)
        self._session = session
        for effect in todo:
            for outcome in await self._perform(effect):
                if outcome:
                    await self._apply(outcome)

    def _decide(self, message: Input) -> tuple[Session, list[effects.Effect]]:
        """Applies a message and all that follows at once, so that no passing state is stored or shown."""
        providers = self._hub.admission.providers.current
        # A follow-up is the one run that does not ask for admission by itself.
        is_short = any(reply.follow_up for reply in self._session.conversation.outbox) and memory.is_short()
        settings, closing = self._hub.settings.current, self._hub.closing.is_set()
        closing = closing or self._session.id in self._hub.leaving
        is_spent = spent_plan_of(self._session, self._hub.directory.sessions) is not None
        slots = self._hub.slots_elsewhere() if self._session.journey.is_spread else 0
        context = Context(
            time.time(), self.timer.awake, settings, closing, providers, is_short, is_spent, slots
        )
        session, todo = apply_input(self._session, message, context)
        if session.run and session.state is State.QUEUED and not session.ending and not context.closing:
            session, more = self._seek_admission(session, context)
            todo += more
        if todo and isinstance(locate := todo[-1], effects.Locate):
            session, more = apply_input(session, _located(session, locate), context)
            todo[-1:] = more
        self._hub.environments.ports.provide(session)
        return session, todo

    def _seek_admission(self, session: Session, context: Context) -> tuple[Session, list[effects.Effect]]:
        if session.family.deferred:
            release = self._hub.admission.release(session)
            if isinstance(release, Wait):
                return apply_input(session, Admission(release), context)
            session, _ = apply_input(session, release, context)
        return apply_input(session, self._hub.admission.verdict(session), context)

    async def _perform(self, effect: effects.Effect) -> Sequence[Event | None]:
        """Carries out an effect, and returns the events that follow at once. Slow ones become jobs."""
        pi = self._pi
        match effect:
            case effects.Spawn():
                if not (self._session.run and self._session.run.prepared):
                    await self._choose_fence()
                environment = await self._redirected_environment()
                self._fenced_off = self._users_worktrees()
                return [await pi.spawn(self._session, environment, self.nursery, self.mailbox)]
            case effects.End():
                jobs, self.jobs = self.jobs, Jobs(self.nursery, self.mailbox)
                mark = self._hub.environments.mark(self._session.id)
                return await pi.end(self._session, mark, jobs, sweep=effect.sweep)
            case effects.Locate():
                return [_located(self._session, effect)]
            case effects.Deliver():
                return [await self._deliver(effect)]
            case effects.Confirm():
                return [await pi.confirm(self._session)]
            case effects.WriteName():
                await pi.write_name(self._session)
            case effects.ClearQueue():
                pi.send(rpc.CLEAR_QUEUE)
            case effects.SendAnswer():
                pi.send(rpc.answer(effect.dialog))
            case effects.Pause():
                pi.send(rpc.pause(eager=effect.eager))
            case effects.SetModel():
                pi.send(rpc.set_model(effect))
            case effects.Admit():
                pi.send(rpc.ADMIT)
            case effects.Probe():
                pi.send(rpc.PROBE)
            case effects.Summarize():
                pi.summarize(self._session, effect, self._hub.settings.current.summary_model)
            case effects.PrepareWorktree():
                await self._choose_fence()
                environment = await self._environment()
                self.jobs.start(partial(self._git.prepare, self._session, environment, self.jobs.report))
            case effects.Measure():
                environment = self._best_environment()
                self.jobs.start(partial(self._git.measure, self._session, environment, self.jobs.report))
            case effects.RecordRun():
                arguments = self._session, effect, self._best_environment(), self.jobs.report
                self.jobs.start(partial(self._git.record, *arguments))
            case effects.RunCheck():
                environment = await self._process_environment()
                self.jobs.start(
                    partial(self._checker.after_run, self._session, environment, self.jobs.report)
                )
            case effects.RunReview():
                environment = await self._environment()
                self.jobs.start(partial(self._review, self._session, environment, self.jobs.report))
            case effects.RunShell():
                return [await self._run_shell_job()]
            case _:
                assert_never(effect)
        return []

    async def _deliver(self, effect: effects.Deliver) -> Event | None:
        try:
            await self._keeper.ensure_stored(self._session)
        except Refusal as refusal:
            return Unsaved(str(refusal))
        self._pi.send(rpc.prompt(effect.reply))
        return None

    async def _run_shell_job(self) -> Event | None:
        environment = await self._process_environment()
        try:
            # A command may not be safe to run twice, so the next supervisor must know that it began.
            await self._keeper.ensure_stored(self._session)
        except Refusal as refusal:
            return Exited(127, str(refusal))
        self.jobs.start(partial(shell_driver.run_job, self._session, environment, self.jobs.report))
        return None

    async def _choose_fence(self) -> None:
        """Settles again whether the session is fenced, unless its first run has only just had that done."""
        session = self._session
        can_have_one = (session.work.is_in_worktree or session.fence.imposed) and not session.sandbox
        if can_have_one and (session.fence.is_on is None or session.family.endings):
            is_on = await self._hub.protector.is_still_fenced(session, self._best_environment())
            has_grown = bool(session.worker and self._users_worktrees() - self._fenced_off)
            if has_grown or is_on != session.fence.is_on:
                await self._apply(FenceChosen(is_on, has_grown))

    def _users_worktrees(self) -> set[Path]:
        session = self._session
        with suppress(OSError):
            environment = self._best_environment()
            return further_worktrees(
                self._hub.environments.enclosure(session, environment, session.work.worktree)
            )
        return set()

    def _best_environment(self) -> Environment:
        session_id = self._session.id
        return (
            self._hub.environments.kept(session_id) or self._offered or self._hub.environments.of(session_id)
        )

    async def _environment(self) -> Environment:
        """Returns the session's environment. If that is gone, it borrows one for good, and says so."""
        if environment := self._hub.environments.kept(self._session.id):
            return environment
        environment = self._best_environment()
        with suppress(OSError):
            self._hub.environments.keep(self._session.id, environment)
        whose = "whoever last replied" if self._offered else "whoever started the supervisor"
        await self._apply(Noted(Topic.ENVIRONMENT, _BORROWED.format(whose)))
        return environment

    async def _redirected_environment(self) -> Environment:
        """Returns the session's environment for where it works. Its row says what still leads elsewhere."""
        turned = await self._hub.environments.redirected(self._session, await self._environment())
        if turned.note != self._session.notes.get(Topic.CHECKOUTS_CODE):
            await self._apply(Noted(Topic.CHECKOUTS_CODE, turned.note))
        return turned.environment

    async def _process_environment(self) -> Environment:
        """Returns the session's environment as one of its own processes gets it, with its mark."""
        environment = await self._redirected_environment()
        variables = self._hub.environments.variables(self._session, environment)
        return Environment(variables, self._session.work.cwd, environment.umask)


def _located(session: Session, effect: effects.Locate) -> Event:
    return Located(effect.reply_id, session_file.size(session.conversation.file))
