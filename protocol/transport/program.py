"""The client's end of a program that runs on another machine, with this process's streams and terminal.

It speaks JSON Lines, on a connection of its own to the clients' socket, which the hub passes on. The first
line has the `command`, its `session` or else a `machine`, and the `terminals`: those of the streams 0 to 2
that are to be a pseudo-terminal. The others are pipes.

The machine sends `started`, then `output` for a `stream`, and at last `closed`, with the exit `status` or the
fields of a refusal. We send `keys` for the terminal, `input` for the pipe, which an empty one closes,
`resize`, `signal`, and `unread` for a `stream` whose reader has left. Each `keys` and `input` is answered
with `taken`, and only so many are ever unanswered. So a program that does not read still hears of a signal,
or that we have hung up.
"""

import base64
import os
import select
import signal
import stat
import sys
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial

import trio

from ...domain.errors import Code, Refusal
from ..request import Json
from .address import this_environment
from .async_client import open_stream
from .frames import refusal_fields, refusal_from
from .routes import Route
from .terminals import LEAVE_SCREEN, RESTORE, LineConnection, is_on_alternate_screen, size

CHUNK, UNANSWERED_CHUNKS = 1 << 16, 16
PASSED_ON = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_LOST = Refusal("The connection to the supervisor was lost.", Code.UNREACHABLE)


class CutOff(Refusal):
    """The program had started when the connection to it was lost. Its machine ends it."""


async def run_program(route: Route, place: Json, command: Sequence[str]) -> int:
    """Returns the status that a shell would give. `place` has the first line's `session` or `machine`."""
    async with await open_stream(route, reconnecting=False) as stream:
        connection = LineConnection(stream, refusal_fields(_LOST))
        with _keyboard() as keyboard:
            terminals = [] if keyboard is None else list(filter(os.isatty, range(3)))
            wishes = {"command": command, "terminals": terminals, **(size() if terminals else {})}
            await connection.send(
                {"type": "program", **place, **wishes, "environment": asdict(this_environment())}
            )
            if (opening := await connection.opening(partial(print, file=sys.stderr)))["type"] == "closed":
                raise refusal_from(opening)
            closed = await _Relay(connection, keyboard).run()
    if "error" in closed:
        raise CutOff(f"{closed['error']} That ends the program.", Code.UNREACHABLE)
    return int(closed["status"])


@contextmanager
def _keyboard() -> Iterator[int | None]:
    """Gives the terminal to read keys from, if the program is to have that to itself.

    It is not in the background, nor in a pipeline, whose other programs may want the keys.
    """
    with ExitStack() as cleanup:
        keyboard = None
        with suppress(OSError):
            if os.isatty(1) and os.isatty(0):
                keyboard = 0
            elif os.isatty(1) and stat.S_ISREG(os.fstat(0).st_mode):
                keyboard = os.open("/dev/tty", os.O_RDWR)
                cleanup.callback(os.close, keyboard)
        yield None if keyboard is None or _is_in_background(keyboard) else keyboard


def _is_in_background(descriptor: int) -> bool:
    """True for a terminal that would stop this process for reading it."""
    with suppress(OSError):
        return os.tcgetpgrp(descriptor) != os.getpgrp()
    return False


class _Relay:
    def __init__(self, connection: LineConnection, keyboard: int | None) -> None:
        self._connection = connection
        self._keyboard = keyboard
        # Keys have room of their own, as they must get past input that is not being read.
        self._room = {kind: trio.Semaphore(UNANSWERED_CHUNKS) for kind in ("keys", "input")}
        self._alternate_screen = False
        self._closed: Json = {}

    async def run(self) -> Json:
        """Returns the `closed` message."""
        with self._raw_terminal(), trio.open_signal_receiver(signal.SIGHUP, *PASSED_ON) as signals:
            async with trio.open_nursery() as nursery:
                if self._keyboard is not None:
                    nursery.start_soon(self._connection.relay_size)
                    nursery.start_soon(self._relay_input, "keys", self._keyboard)
                if self._keyboard != 0:
                    nursery.start_soon(self._relay_input, "input", 0)
                nursery.start_soon(self._relay_output, nursery.cancel_scope)
                async for number in signals:
                    if number == signal.SIGHUP:
                        break
                    await self._connection.send({"type": "signal", "name": signal.Signals(number).name})
                nursery.cancel_scope.cancel()
        return self._closed or {"status": 128 + signal.SIGHUP}

    @contextmanager
    def _raw_terminal(self) -> Iterator[None]:
        if self._keyboard is None:
            yield
            return
        modes = termios.tcgetattr(self._keyboard)
        tty.setraw(self._keyboard, termios.TCSANOW)
        try:
            yield
        finally:
            # The terminal may be the thing that went away.
            with suppress(OSError, termios.error):
                if "status" not in self._closed:
                    # The program had no chance to undo its modes.
                    _write(1, RESTORE + LEAVE_SCREEN * self._alternate_screen + b"\r\n")
                termios.tcsetattr(self._keyboard, termios.TCSANOW, modes)

    async def _relay_input(self, kind: str, descriptor: int) -> None:
        # A regular file can't be waited for, and a pipe that others have too must be left blocking.
        while data := await trio.to_thread.run_sync(_read, descriptor, abandon_on_cancel=True):
            await self._room[kind].acquire()
            await self._connection.send_bytes(kind, data)
        await self._room[kind].acquire()
        await self._connection.send_bytes(kind, b"")

    async def _relay_output(self, running: trio.CancelScope) -> None:
        while (message := await self._connection.receive())["type"] != "closed":
            if message["type"] == "taken":
                self._room[message["of"]].release()
                continue
            output = base64.b64decode(message["data"])
            if self._keyboard is not None:
                self._alternate_screen = is_on_alternate_screen(output, was_before=self._alternate_screen)
            try:
                await trio.to_thread.run_sync(_write, message["stream"], output, abandon_on_cancel=True)
            except OSError:
                await self._connection.send({"type": "unread", "stream": message["stream"]})
        self._closed = message
        running.cancel()


def _read(descriptor: int) -> bytes:
    """Returns nothing at the end of the input, or if it can't be read."""
    with suppress(OSError):
        while select.select([descriptor], [], []) and not _is_in_background(descriptor):
            with suppress(BlockingIOError):
                return os.read(descriptor, CHUNK)
    return b""


def _write(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
