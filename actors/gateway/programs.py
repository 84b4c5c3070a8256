"""Runs a person's own program on this machine, for as long as their connection by way of a hub lasts.

protocol/transport/program.py is the other end, and describes the messages.
"""

import base64
import os
import signal
import sys
import termios
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

import trio
from trio.lowlevel import FdStream

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...pi.launch import pi_command
from ...pi.messages import Record, encode, mapping, parse, sequence, string
from ...protocol.sessions import FindDirectory
from ...protocol.transport.channels import Channel
from ...protocol.transport.program import CHUNK, PASSED_ON, UNANSWERED_CHUNKS
from ..api.sessions import find_directory, surroundings_of
from ..parts import Parts
from ..roster.caller import Caller
from ..workers.attached_terminal import terminal_size
from ..workers.child_processes import LAST_OUTPUT_SECONDS
from ..workers.extension_link import CLOSED
from .attach import turn_away

# Popen can't give a child a controlling terminal, nor undo the signals that a daemon and Python ignore.
_SHIM = """
import fcntl, os, signal, sys, termios
if os.isatty(1):
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)
for name in "HUP", "INT", "QUIT", "PIPE", "XFSZ":
    signal.signal(getattr(signal, "SIG" + name), signal.SIG_DFL)
try:
    os.execvp(sys.argv[1], [sys.argv[1] or "-", *sys.argv[2:]])
except OSError as error:
    print(f"agent-board: {sys.argv[1]} can't be run in {os.getcwd()}: {error.strerror}.", file=sys.stderr)
    sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
"""
_SECONDS_AFTER_HANG_UP = 1.0


async def serve_program(parts: Parts, channel: Channel, hello: Record, caller: Caller) -> None:
    """Runs the command for a session. Without one, it runs Pi in the home folder, for the user to log in."""
    session, login = string(hello.get("session")), caller.sender
    variables = login.variables | mapping(mapping(hello.get("environment")).get("variables"))
    caller = Caller(replace(login, variables=variables), hub=caller.hub)
    try:
        if session:
            there = await surroundings_of(parts, session, caller)
            command = list(map(string, sequence(hello.get("command"))))
            environment = replace(login, variables=there["variables"], cwd=there["cwd"])
        else:
            command = pi_command(login)
            environment = replace(caller.sender, cwd=variables.get("HOME", "/"))
        status = await _Program(channel, hello).run(command, environment)
    except Refusal as refusal:
        await turn_away(channel, refusal)
        return
    if session:
        # That gives the repository what the program committed. It may have removed the session.
        with suppress(Refusal):
            await find_directory(parts, FindDirectory(session), caller)
    await channel.send_all(encode({"type": "closed", "status": status}))


class _Program:
    def __init__(self, channel: Channel, hello: Record) -> None:
        self._channel = channel
        self._hello = hello
        self._terminal: FdStream | None = None
        # Our ends, by the number of the program's stream.
        self._pipes: dict[int, FdStream] = {}

    async def run(self, command: list[str], environment: Environment) -> int:
        """Returns the status that a shell would give. If the client leaves first, the program is ended."""
        async with AsyncExitStack() as cleanup:
            process = await self._start(command, environment, cleanup)
            try:
                async with trio.open_nursery() as nursery:
                    self._channel.send_soon(encode({"type": "started"}))
                    nursery.start_soon(self._take_messages, process, nursery)
                    await self._relay_output(process)
                    nursery.cancel_scope.cancel()
            except BaseException:
                with trio.CancelScope(shield=True):
                    await _hang_up(process)
                raise
            status = await process.wait()
        return status if status >= 0 else 128 - status

    async def _start(
        self, command: list[str], environment: Environment, cleanup: AsyncExitStack
    ) -> trio.Process:
        theirs: dict[int, int] = {}
        try:
            if terminals := sequence(self._hello.get("terminals")):
                ours, terminal = os.openpty()
                theirs = dict.fromkeys(terminals, terminal)
                self._terminal = await cleanup.enter_async_context(FdStream(ours))
                self._resize(self._hello)
            for number in {0, 1, 2} - theirs.keys():
                ours, theirs[number] = os.pipe() if number else reversed(os.pipe())
                self._pipes[number] = await cleanup.enter_async_context(FdStream(ours))
            return await trio.lowlevel.open_process(
                [sys.executable, "-I", "-S", "-c", _SHIM, *command],
                cwd=environment.cwd,
                env=environment.variables,
                umask=environment.umask,
                start_new_session=True,
                stdin=theirs[0],
                stdout=theirs[1],
                stderr=theirs[2],
            )
        except (OSError, ValueError) as error:
            raise Refusal(f"Nothing can be run in {environment.cwd}: {error}.") from None
        finally:
            for descriptor in set(theirs.values()):
                os.close(descriptor)

    def _resize(self, message: Record) -> None:
        if self._terminal:
            termios.tcsetwinsize(self._terminal.fileno(), terminal_size(message))

    async def _take_messages(self, process: trio.Process, nursery: trio.Nursery) -> None:
        queues = {}
        for kind, stream in (("keys", self._terminal), ("input", self._pipes.get(0))):
            if stream:
                queues[kind], chunks = trio.open_memory_channel[bytes](UNANSWERED_CHUNKS)
                nursery.start_soon(self._feed, kind, chunks, stream)
        while line := await self._channel.receive_line():
            match message := parse(line):
                case {"type": str(kind), "data": str(data)} if kind in queues:
                    await queues[kind].send(base64.b64decode(data))
                case {"type": "resize"}:
                    self._resize(message)
                case {"type": "signal", "name": name} if name in (each.name for each in PASSED_ON):
                    _signal_group(process, signal.Signals[name])
                case {"type": "unread", "stream": int(number)} if number in self._pipes:
                    await self._pipes[number].aclose()
        raise trio.BrokenResourceError

    async def _feed(self, kind: str, chunks: trio.MemoryReceiveChannel[bytes], stream: FdStream) -> None:
        """Once the program has closed its input, no more is asked for."""
        with suppress(*CLOSED):
            while chunk := await chunks.receive():
                await stream.send_all(chunk)
                self._channel.send_soon(encode({"type": "taken", "of": kind}))
            if stream is not self._terminal:
                await stream.aclose()

    async def _relay_output(self, process: trio.Process) -> None:
        """Returns when the program has exited and, as any reader of a pipe does, at the end of those."""
        async with trio.open_nursery() as pipes:
            for number in self._pipes.keys() - {0}:
                pipes.start_soon(self._copy, self._pipes[number], number)
            async with trio.open_nursery() as screen:
                if self._terminal:
                    screen.start_soon(self._copy, self._terminal, 1)
                await process.wait()
                screen.cancel_scope.cancel()
            # What it has left in the background may hold the terminal open.
            with trio.move_on_after(LAST_OUTPUT_SECONDS), suppress(*CLOSED):
                while self._terminal and (chunk := await self._terminal.receive_some(CHUNK)):
                    self._channel.send_soon(_output(1, chunk))

    async def _copy(self, stream: FdStream, number: int) -> None:
        with suppress(*CLOSED):
            while chunk := await stream.receive_some(CHUNK):
                await self._channel.send_all(_output(number, chunk))


def _output(number: int, chunk: bytes) -> bytes:
    return encode({"type": "output", "stream": number, "data": base64.b64encode(chunk).decode()})


def _signal_group(process: trio.Process, number: int) -> bool:
    """Returns whether any of the group was there."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
        return True
    return False


async def _hang_up(process: trio.Process) -> None:
    _signal_group(process, signal.SIGHUP)
    with trio.move_on_after(_SECONDS_AFTER_HANG_UP):
        await process.wait()
        while _signal_group(process, 0):  # noqa: ASYNC110  (they are not our children to wait for)
            await trio.sleep(0.02)
    _signal_group(process, signal.SIGKILL)
    with trio.move_on_after(_SECONDS_AFTER_HANG_UP):
        await process.wait()
