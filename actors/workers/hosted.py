"""The worker that can be attached to: interactive Pi on a pseudo-terminal of ours.

Commands and events go through the bridge. The terminal's bytes are relayed and never read.
"""

import base64
import os
import sys
import termios
from contextlib import suppress

import trio

from ...domain.session import events
from ...domain.session.events import Event
from ...pi import diagnosis, rpc
from .attached_terminal import AttachedTerminal, size_in
from .extension_link import CLOSED
from .worker import Plan, Worker, WorkerRegistry, discard, terminate

# Popen can't give a child a controlling terminal. Python ignores two signals, which Pi would inherit.
_SHIM = (
    "import os, signal, sys; os.login_tty(0); "
    "[signal.signal(n, signal.SIG_DFL) for n in (signal.SIGPIPE, signal.SIGXFSZ)]; "
    "os.execv(sys.argv[1], sys.argv[1:])"
)
_OUTPUT_KEPT = 4096


class HostedWorker(Worker):
    def __init__(self, plan: Plan, registry: WorkerRegistry) -> None:
        super().__init__(plan, registry)
        self._process: trio.Process | None = None
        self._terminal: trio.lowlevel.FdStream | None = None
        self._attached: AttachedTerminal | None = None
        self._typing = trio.Lock()
        self._output = b""
        self.send(rpc.show(None))

    async def relay(self, attached: AttachedTerminal) -> None:
        """Until it is cancelled."""
        self._attached = attached
        try:
            self._resize(attached.size)
            attached.link.send({"type": "begin"})
            self.send(rpc.show(attached.keys))
            with suppress(*CLOSED):
                async for message in attached.messages:
                    if message.get("type") == "resize":
                        self._resize(size_in(message))
                    elif message.get("type") == "input" and self._terminal:
                        await self._type(self._terminal, base64.b64decode(message["data"]))
            await trio.sleep_forever()
        finally:
            if self._attached is attached:
                self._attached = None
                self.send(rpc.show(None))

    async def _type(self, terminal: trio.lowlevel.FdStream, keys: bytes) -> None:
        # Until Pi has set raw mode, the terminal would echo keys and turn Ctrl+C into a signal.
        with trio.move_on_after(10):
            while not self.exited and termios.tcgetattr(terminal.fileno())[3] & termios.ICANON:  # noqa: ASYNC110
                await trio.sleep(0.005)
        async with self._typing:
            await terminal.send_all(keys)

    def _resize(self, size: tuple[int, int]) -> None:
        if self._terminal and not self.exited:
            termios.tcsetwinsize(self._terminal.fileno(), size)

    async def _start(self, lock: int, variables: dict[str, str]) -> int:
        plan, locks = self.plan, self._registry.locks
        ours, theirs = os.openpty()
        self._terminal = trio.lowlevel.FdStream(ours)
        self._resize((24, 80))
        try:
            self._process = await locks.spawn(
                lock,
                [sys.executable, "-I", "-S", "-c", _SHIM, *plan.command],
                cwd=plan.cwd,
                env={"TERM": "xterm-256color"} | variables,
                umask=plan.umask,
                **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            )
        finally:
            os.close(theirs)
        return self._process.pid

    async def _attend(self) -> Event:
        assert self._process and self._terminal
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._read, self._terminal)
            status = await self._process.wait()
            nursery.cancel_scope.relative_deadline = 0.3
        if self.decoder.quitting:
            return events.Quit()
        # Before Pi is up, its terminal shows only why it isn't. Later it holds a drawing.
        started = self._ready.is_set()
        return diagnosis.death(
            status, "" if started else self._output.decode(errors="replace"), started=started
        )

    async def _read(self, terminal: trio.lowlevel.FdStream) -> None:
        with suppress(*CLOSED):
            async for chunk in terminal:
                self._output = (self._output + chunk)[-_OUTPUT_KEPT:]
                if self._attached:
                    self._attached.write(bytes(chunk))

    async def _shut_down(self) -> None:
        if self._terminal is None:
            return
        async with self._terminal, trio.open_nursery() as nursery:
            nursery.start_soon(discard, self._terminal)
            if self._process and self._process.returncode is None:
                self.send(rpc.LEAVE)
                with trio.move_on_after(self._time_to_leave):
                    await self._process.wait()
                await terminate(self._process)
            nursery.cancel_scope.cancel()
