"""The worker for machines without pseudo-terminals: the attaching client runs Pi in its own terminal.

The client is sent the command. It answers with one message that has Pi's pid, and later with one that has
its exit status. Pi's commands and events go through the bridge.
"""

import os
from contextlib import suppress

import psutil
import trio

from ...domain.errors import Code, Refusal
from ...domain.session.attachment import Quit
from ...domain.session.inputs import Event
from ...domain.session.recovery import Died
from ...pi import diagnosis
from ...workspace.confinement.bubblewrap import inside
from ...workspace.process_faults import UNREADABLE
from .attached_terminal import AttachedTerminal
from .worker import Plan, Worker, WorkerRegistry


class ClientTerminalWorker(Worker):
    def __init__(self, plan: Plan, registry: WorkerRegistry, attached: AttachedTerminal) -> None:
        super().__init__(plan, registry)
        self._attached = attached
        self._process: psutil.Process | None = None

    async def _start(self, lock: int, variables: dict[str, str]) -> int:
        # Pi is the client's child and can't inherit the lock, so the supervisor holds it while Pi lives.
        self.belongings.callback(os.close, os.dup(lock))
        plan = self.plan
        self._attached.link.send(
            {"type": "run", "command": self._command, "cwd": plan.cwd, "variables": variables}
        )
        try:
            self._process = psutil.Process((await self._attached.messages.receive())["pid"])
        except (trio.EndOfChannel, KeyError, *UNREADABLE):
            raise Refusal(
                "Pi could not be started in that terminal. Run `agent-board doctor`.", Code.NOT_SET_UP
            ) from None
        return self._process.pid

    async def _attend(self) -> Event:
        with suppress(trio.EndOfChannel, KeyError):
            status = (await self._attached.messages.receive())["status"]
            return diagnosis.death(self._as_pis_own(status), "", started=True) if status else Quit()
        return Died("Its terminal was closed.")

    async def _shut_down(self) -> None:
        """Asks Pi to leave. It gets SIGTERM after a second, and SIGKILL after another."""
        if (process := self._process) is None:
            return
        await self._ask_to_leave()
        with suppress(*UNREADABLE):
            pi = next(iter(inside(process.pid)), process)
            for escalate in (pi.terminate, pi.kill):
                _, still_running = await trio.to_thread.run_sync(psutil.wait_procs, [process], 1)
                if not still_running:
                    return
                escalate()
