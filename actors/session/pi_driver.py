"""Carries out a session's effects on its Pi process and its session file."""

from contextlib import suppress

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session import effects
from ...domain.session.delivery import Confirmed
from ...domain.session.inputs import Event, Input
from ...domain.session.parts.notes import Topic
from ...domain.session.progress import Noted
from ...domain.session.record import Session
from ...domain.session.recovery import Died
from ...domain.session.watchdog import Tick
from ...pi import rpc, session_file
from ...pi.messages import Record
from ..hub import Hub
from ..kernel.jobs import Jobs
from ..kernel.mailbox import Envelope, Mailbox
from ..workers import process_marks
from ..workers.worker import Worker

# Pi announces a message just before it writes it, and other extensions' handlers may run in between.
# These are the pauses before each look for it.
_WRITE_DELAYS = (0.002, 0.01, 0.05, 0.25, 1.0, 2.0, 4.0)


class PiDriver:
    """Has the worker of one session, and passes that worker's events to the session's mailbox."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.worker: Worker | None = None

    def send(self, record: Record) -> None:
        if self.worker:
            self.worker.send(record)

    async def spawn(
        self, session: Session, environment: Environment, nursery: trio.Nursery, mailbox: Mailbox[Input]
    ) -> Event | None:
        try:
            cold = self._hub.launcher.new_worker(session, environment)
        except Refusal as refusal:
            return Died(str(refusal), hopeless=True)
        spare = await self._hub.spares.take(cold)
        if spare is None:
            self._hub.branches["workers"].start(cold.run, session.id)
        self.worker = self._hub.workers.by_session[session.id] = spare or cold
        if self.worker.hosted:
            self.send(rpc.restore_draft(session.terminal.editor_text))
        nursery.start_soon(_relay_events, self.worker, mailbox)
        return None

    def summarize(self, session: Session, effect: effects.Summarize, configured_model: str) -> None:
        if self.worker:
            model = Environment(self.worker.plan.variables).option("SUMMARY_MODEL") or configured_model
            if model not in ("off", session.summary.failed_with):
                self.send(rpc.summarize(effect, model))

    async def end(self, session: Session, mark: str, jobs: Jobs[Input], *, sweep: bool) -> list[Event]:
        """Ends Pi and the jobs, and with `sweep` all that carries the mark. Then audits the session file."""
        worker, self.worker = self.worker, None
        self._hub.workers.by_session.pop(session.id, None)
        # Once Pi is gone, a child with no mark can't be traced to it.
        known = await process_marks.find(mark) if sweep else set()
        jobs.cancel()
        await self._hub.spares.discard(session.id)
        if worker:
            await worker.end()
        if not sweep:
            # A previous supervisor's Pi leaves by itself, unless it hangs.
            async with self._hub.workers.locks.holding(session.conversation.file, patience=3) as lock:
                sweep = lock is None
        news: list[Event] = []
        if sweep:
            left = ", ".join(map(str, await process_marks.sweep(mark, known)))
            news.append(Noted(Topic.LEFTOVERS, left and f"These processes could not be ended: {left}"))
        await jobs.finished()
        return [*news, await trio.to_thread.run_sync(session_file.audit, session)]

    async def confirm(self, session: Session) -> Event:
        """Waits for the reply in flight to appear in the session file."""
        file, flight = session.conversation.file, session.conversation.flight
        assert flight
        for delay in _WRITE_DELAYS:
            await trio.sleep(delay)
            if await trio.to_thread.run_sync(session_file.has_recorded, file, flight):
                return Confirmed(True)
            if self.worker is None or self.worker.exited:
                # Its death is next in the mailbox, and the audit will settle this.
                return Tick()
        return Confirmed(False)

    async def write_name(self, session: Session) -> None:
        """Names the session in its file: through Pi, or directly if no Pi has the file."""
        if self.worker:
            self.send(rpc.set_name(session.name))
            return
        file = session.conversation.file
        await self._hub.spares.discard(session.id)
        async with self._hub.workers.locks.holding(file, patience=0) as lock:
            if lock is not None:
                with suppress(OSError):
                    await trio.to_thread.run_sync(session_file.append_name, file, session.name)


async def _relay_events(worker: Worker, mailbox: Mailbox[Input]) -> None:
    async for event in worker.events:
        await mailbox.put(Envelope(event, origin=worker))
