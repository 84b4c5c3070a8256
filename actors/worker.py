"""One Pi process: records in, events out."""

import math
import os
import secrets
import subprocess
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attrs import field, frozen

from ..domain import events
from ..domain.errors import Refusal
from ..domain.events import Event
from ..pi import diagnosis, rpc
from ..pi.decoder import Decoder, Lines
from ..pi.messages import Record, encode
from .channel import CLOSED, Channel, write_records
from .file_locks import FileLocks

_CHUNK = 1 << 16
_STDERR_KEPT = 8192
# While the model streams, read in batches and tell the row only so often.
_BATCH = 0.025
_STREAM_INTERVAL = 0.2
# A start that hangs must not hold up the others for long.
_LONGEST_TURN_TO_START = 3.0


@frozen
class Plan:
    """All that makes one Pi differ from another."""

    command: tuple[str, ...]
    cwd: str
    variables: dict[str, str] = field(repr=False)
    umask: int
    session_file: str
    session_id: str


class Workshop:
    """What all workers share."""

    def __init__(self, locks: FileLocks, bridge_socket: Path) -> None:
        self.locks = locks
        self.bridge_socket = bridge_socket
        # By the token that each one's bridge presents.
        self.workers: dict[str, Worker] = {}
        # Starting Pi takes a core for most of a second, so a crowd takes turns.
        self.starts = trio.Semaphore(max(os.cpu_count() or 1, 2))


class Worker:
    def __init__(self, plan: Plan, workshop: Workshop) -> None:
        self.plan = plan
        self._workshop = workshop
        self._token = secrets.token_hex(8)
        self._emit, self.events = trio.open_memory_channel[Event](16)
        # Unbounded, yet short: the actor sends one prompt at a time and little else.
        self._to_pi, self._for_pi = trio.open_memory_channel[Record](math.inf)
        self._to_bridge, self._for_bridge = trio.open_memory_channel[Record](math.inf)
        self._decoder = Decoder()
        self._dialogs: set[str] = set()
        self._stderr = b""
        self.exited = False
        self._ready = trio.Event()
        self._scope = trio.CancelScope()
        self._gone = trio.Event()

    def send(self, record: Record) -> None:
        (self._to_bridge if rpc.is_for_bridge(record) else self._to_pi).send_nowait(record)

    async def end(self) -> None:
        self._scope.cancel()
        await self._gone.wait()

    async def run(self) -> None:
        self._workshop.workers[self._token] = self
        try:
            with self._emit, self._scope:
                try:
                    death = await self._live()
                except Refusal as refusal:
                    death = events.Died(str(refusal), hopeless=True)
                await self._emit.send(death)
        finally:
            del self._workshop.workers[self._token]
            self._gone.set()

    async def serve_bridge(self, channel: Channel, answer: Callable[[str, Record], Awaitable[str]]) -> None:
        async def forward() -> None:
            async for record in self._for_bridge:
                channel.send(record)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(forward)
            with suppress(*CLOSED):
                await channel.serve(partial(answer, self.plan.session_id), self._decode)
            nursery.cancel_scope.cancel()

    async def _live(self) -> events.Died:
        process = None
        try:
            await self._workshop.starts.acquire()
            try:
                process = await self._spawn()
            except BaseException:
                self._workshop.starts.release()
                raise
            return await self._attend(process)
        finally:
            if process:
                with trio.CancelScope(shield=True):
                    await self._shut_down(process)

    async def _spawn(self) -> trio.Process:
        plan, locks = self.plan, self._workshop.locks
        bridge = {"AGENT_BOARD_BRIDGE": str(self._workshop.bridge_socket), "AGENT_BOARD_WORKER": self._token}
        try:
            async with locks.holding(plan.session_file, patience=2) as lock:
                if lock is None:
                    raise Refusal(f"Another process is writing {plan.session_file}. End it, then resume.")
                pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
                return await locks.spawn(
                    lock,
                    plan.command,
                    cwd=plan.cwd,
                    env=plan.variables | bridge,
                    umask=plan.umask,
                    start_new_session=True,
                    **pipes,
                )
        except (OSError, ValueError) as error:
            raise Refusal(f"Pi could not be started: {error}. Run `agent-board doctor`.") from None

    async def _attend(self, process: trio.Process) -> events.Died:
        assert process.stdin and process.stdout and process.stderr
        self._emit.send_nowait(events.Spawned(process.pid))
        self.send(rpc.GET_STATE)
        async with trio.open_nursery() as helpers:
            helpers.start_soon(self._pass_turn_on)
            helpers.start_soon(write_records, self._for_pi, process.stdin)
            async with trio.open_nursery() as readers:
                readers.start_soon(self._read, process.stdout, Lines())
                readers.start_soon(self._keep_stderr, process.stderr)
                status = await process.wait()
                self.exited = True
                # A child may hold the pipes open.
                readers.cancel_scope.relative_deadline = 0.3
            helpers.cancel_scope.cancel()
        return diagnosis.death(status, self._stderr.decode(errors="replace"), started=self._ready.is_set())

    async def _pass_turn_on(self) -> None:
        try:
            with trio.move_on_after(_LONGEST_TURN_TO_START):
                await self._ready.wait()
        finally:
            self._workshop.starts.release()

    async def _read(self, stream: trio.abc.ReceiveStream, lines: Lines) -> None:
        decoder, next_report = self._decoder, 0.0
        while True:
            chunk: bytes | bytearray = b""
            with trio.move_on_at(next_report if decoder.streamed else math.inf):
                if not (chunk := await stream.receive_some(_CHUNK)):
                    return
            await self._decode(lines.feed(bytes(chunk)))
            if decoder.streamed and trio.current_time() >= next_report:
                await self._emit.send(decoder.take_stream())
                next_report = trio.current_time() + _STREAM_INTERVAL
            elif decoder.streamed and len(chunk) < _CHUNK:
                await trio.sleep(_BATCH)

    async def _decode(self, lines: list[bytes]) -> None:
        for line in lines:
            for event in self._decoder.decode(line):
                if isinstance(event, events.Ready):
                    self._ready.set()
                elif isinstance(event, events.DialogOpened):
                    self._dialogs.add(event.dialog.id)
                elif event == events.DialogClosed():
                    self._dialogs.clear()
                await self._emit.send(event)

    async def _keep_stderr(self, stream: trio.abc.ReceiveStream) -> None:
        async for chunk in stream:
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]

    async def _shut_down(self, process: trio.Process) -> None:
        """Abort and end of input, then SIGTERM, then SIGKILL."""
        assert process.stdin and process.stdout and process.stderr
        async with process.stdin, process.stdout, process.stderr, trio.open_nursery() as nursery:
            # Pi won't exit while its output is unread.
            for stream in (process.stdout, process.stderr):
                nursery.start_soon(discard, stream)
            if self._ready.is_set():
                # Queued replies would start another run, and an open dialog would hang the abort.
                farewell = [rpc.CLEAR_QUEUE, rpc.ABORT, *map(rpc.cancel_dialog, self._dialogs)]
                with trio.move_on_after(0.7):
                    with suppress(*CLOSED):
                        await process.stdin.send_all(b"\n" + b"".join(map(encode, farewell)))
                    await process.stdin.aclose()
                    await process.wait()
            await terminate(process)
            nursery.cancel_scope.cancel()


async def terminate(process: trio.Process) -> None:
    process.terminate()
    with trio.move_on_after(1.3):
        await process.wait()
    process.kill()
    await process.wait()


async def discard(stream: trio.abc.ReceiveStream) -> None:
    with suppress(*CLOSED):
        async for _ in stream:
            pass
