"""Carries out a session's effects on its Pi and its session file."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session import effects, events
from ...domain.session.events import Event
from ...domain.session.record import Session
from ...pi import rpc, session_file
from ...pi.agents import load_agents
from ...pi.folders import agent_folder
from ...pi.launch import bridge_features, worker_command
from ...pi.messages import Record
from ..jobs import Jobs
from ..services import Services
from ..workers import process_marks
from ..workers.headless import HeadlessWorker
from ..workers.hosted import HostedWorker
from ..workers.in_client_terminal import DirectWorker
from ..workers.worker import Plan, Worker

# Pi announces a message just before it writes it; other extensions' handlers may run in between.
_WRITE_DELAYS = (0.002, 0.01, 0.05, 0.25, 1.0, 2.0, 4.0)


def _plan_for(session: Session, environment: Environment, services: Services, *, hosted: bool) -> Plan:
    if not Path(session.work.cwd).is_dir():
        raise Refusal(f"The directory {session.work.cwd} is gone. Restore it, then resume.")
    if session.conversation.audited_to and not session_file.size(session.conversation.file):
        # Pi would start an empty conversation without a word.
        raise Refusal(
            f"The session file {session.conversation.file} is gone. Restore it, or start a new session."
        )
    command = tuple(worker_command(session, environment, hosted=hosted))
    variables = services.variables(session, environment)
    variables["AGENT_BOARD_FEATURES"] = bridge_features(session, environment, hosted=hosted)
    instructions = [session.launch.instructions]
    if session.launch.delegate:
        catalogue = load_agents(
            agent_folder(environment),
            session.work.trust_as or session.work.cwd,
            approved=bool(session.work.approved),
        )
        instructions.append(catalogue.listing())
    variables["AGENT_BOARD_INSTRUCTIONS"] = "\n\n".join(filter(None, instructions))
    return Plan(
        command,
        session.work.cwd,
        variables,
        environment.umask,
        session.conversation.file,
        session.id,
    )


def new_worker(session: Session, environment: Environment, services: Services) -> Worker:
    viewer = services.viewers.get(session.id) if session.terminal.attached else None
    wanted = (
        session.terminal.start_hosted
        or services.settings.worker == "hosted"
        or environment.option("FORCE_PTY") == "1"
    )
    hosted = session.terminal.attached or (wanted and environment.option("DISABLE_PTY") != "1")
    if viewer:
        environment = viewer.adapt(environment)
    plan = _plan_for(session, environment, services, hosted=hosted)
    if viewer and viewer.direct:
        return DirectWorker(plan, services.workshop, viewer)
    return (HostedWorker if hosted else HeadlessWorker)(plan, services.workshop)


class PiDriver:
    def __init__(
        self, services: Services, nursery: trio.Nursery, report: Callable[[object, Event], Awaitable[None]]
    ) -> None:
        self._services = services
        self._nursery = nursery
        self._report = report
        self.worker: Worker | None = None

    def send(self, record: Record) -> None:
        if self.worker:
            self.worker.send(record)

    async def spawn(self, session: Session, environment: Environment) -> Event | None:
        try:
            cold = new_worker(session, environment, self._services)
        except Refusal as refusal:
            return events.Died(str(refusal), hopeless=True)
        self._services.endpoints.repair()
        self.worker = await self._services.spares.swap(cold)
        self._services.workshop.by_session[session.id] = self.worker
        if self.worker.hosted:
            self.send(rpc.restore_draft(session.terminal.editor_text))
        self._nursery.start_soon(self._relay, self.worker)
        return None

    def summarize(self, effect: effects.Summarize) -> None:
        if self.worker:
            chosen = Environment(self.worker.plan.variables).option("SUMMARY_MODEL")
            if (model := chosen or self._services.settings.summary_model) != "off":
                self.send(rpc.summarize(effect, model))

    async def _relay(self, worker: Worker) -> None:
        async for event in worker.events:
            await self._report(worker, event)

    async def end(self, session: Session, jobs: Jobs, *, sweep: bool) -> list[Event]:
        mark, locks = self._services.mark(session), self._services.workshop.locks
        worker, self.worker = self.worker, None
        self._services.workshop.by_session.pop(session.id, None)
        # Once Pi is gone, a child with no mark can't be traced to it.
        known = await process_marks.find(mark) if sweep else set()
        jobs.cancel()
        await self._services.spares.discard(session.id)
        if worker:
            await worker.end()
        if not sweep:
            # A previous supervisor's Pi leaves by itself, unless it hangs.
            async with locks.holding(session.conversation.file, patience=3) as lock:
                sweep = lock is None
        news: list[Event] = []
        if sweep:
            left = ", ".join(map(str, await process_marks.sweep(mark, known)))
            news.append(events.Noted("leftovers", left and f"These processes could not be ended: {left}"))
        # After the sweep, which ends the git that a job may be waiting for.
        await jobs.finished()
        return [*news, await trio.to_thread.run_sync(session_file.audit, session)]

    async def deliver(self, session: Session, effect: effects.Deliver, *, stored: bool) -> Event | None:
        try:
            if not stored:
                await self._services.persister.save(session)
        except Refusal as refusal:
            return events.Unsaved(str(refusal))
        self.send(rpc.prompt(effect.reply.text))
        return None

    async def confirm(self, session: Session) -> Event:
        assert session.conversation.flight
        for delay in _WRITE_DELAYS:
            await trio.sleep(delay)
            if await trio.to_thread.run_sync(
                session_file.has_recorded, session.conversation.file, session.conversation.flight
            ):
                return events.Confirmed(True)
            if self.worker is None or self.worker.exited:
                # Its death is next in the mailbox, and the audit will settle this.
                return events.Tick()
        return events.Confirmed(False)

    async def write_name(self, session: Session) -> None:
        if self.worker:
            self.send(rpc.set_name(session.name))
            return
        await self._services.spares.discard(session.id)
        async with self._services.workshop.locks.holding(session.conversation.file, patience=0) as lock:
            with suppress(OSError):
                if lock is not None:
                    await trio.to_thread.run_sync(
                        session_file.append_name, session.conversation.file, session.name
                    )
