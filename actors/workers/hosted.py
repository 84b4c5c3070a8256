"""The worker that can be attached to, which is an interactive Pi on a pseudo-terminal of ours.

Commands and events go through the bridge. The terminal's bytes are relayed, and never interpreted.
"""

import base64
import os
import sys
import termios
from contextlib import suppress

import trio

from ...domain.session.attachment import Quit
from ...domain.session.inputs import Event
from ...pi import diagnosis, rpc
from . import login_refresh
from .attached_terminal import AttachedTerminal, terminal_size
from .child_processes import LAST_OUTPUT_SECONDS, discard_output, terminate
from .extension_link import CLOSED
from .worker import Plan, Worker, WorkerRegistry

# Pi is started through this program, because Popen can't give a child a controlling terminal. It also
# restores the two signals that Python ignores, or Pi would ignore them too.
_SHIM = (
    "import os, signal, sys; os.login_tty(0); "
    "[signal.signal(n, signal.SIG_DFL) for n in (signal.SIGPIPE, signal.SIGXFSZ)]; "
    "os.execv(sys.argv[1], sys.argv[1:])"
)
# This many bytes at the end of Pi's output are kept, to explain a start that fails.
_OUTPUT_KEPT = 4096
# Keys are held back for at most this many seconds while Pi starts.
_PATIENCE_WITH_RAW_MODE = 10


class HostedWorker(Worker):
    def __init__(self, plan: Plan, registry: WorkerRegistry) -> None:
        super().__init__(plan, registry)
        self._process: trio.Process | None = None
        self._terminal: trio.lowlevel.FdStream | None = None
        self._attached: AttachedTerminal | None = None
        self._typing = trio.Lock()
        self._output = b""
        # Pi draws nothing until a terminal is attached.
        self.send(rpc.show(None))

    async def relay(self, attached: AttachedTerminal) -> None:
        """Passes keys and sizes from a terminal to Pi, and Pi's drawing back, until it is cancelled."""
        self._attached = attached
        try:
            self._resize(attached.size)
            attached.link.send({"type": "begin"})
            self.send(rpc.show(attached.keys))
            with suppress(*CLOSED):
                async for message in attached.messages:
                    if message.get("type") == "resize":
                        self._resize(terminal_size(message))
                    elif message.get("type") == "input" and self._terminal:
                        await self._type(self._terminal, base64.b64decode(message["data"]))
            await trio.sleep_forever()
        finally:
            if self._attached is attached:
                self._attached = None
                self.send(rpc.show(None))

    async def _type(self, terminal: trio.lowlevel.FdStream, keys: bytes) -> None:
        # Until Pi has set raw mode, the terminal would echo keys and turn Ctrl+C into a signal.
        with trio.move_on_after(_PATIENCE_WITH_RAW_MODE):
            while not self.exited and not _is_raw(terminal):  # noqa: ASYNC110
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
                [sys.executable, "-I", "-S", "-c", _SHIM, *self._command],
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
            nursery.cancel_scope.relative_deadline = LAST_OUTPUT_SECONDS
        if self.decoder.quitting:
            return Quit()
        # Output from before Pi was ready is an error message. Later output is only a drawing.
        started = self._ready.is_set()
        return diagnosis.death(
            self._as_pis_own(status),
            "" if started else self._output.decode(errors="replace"),
            started=started,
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
            nursery.start_soon(discard_output, self._terminal)
            if self._process and self._process.returncode is None:
                await self._ask_to_leave()
                with trio.move_on_after(self._time_to_leave):
                    await self._process.wait()
                if self._process.returncode is None:
                    await login_refresh.finished(self._agent_folder)
                await terminate(self._process)
            nursery.cancel_scope.cancel()


def _is_raw(terminal: trio.lowlevel.FdStream) -> bool:
    local_modes = termios.tcgetattr(terminal.fileno())[3]
    return not local_modes & termios.ICANON
