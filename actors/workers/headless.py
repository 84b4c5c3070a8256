"""The worker for background runs: `pi --mode rpc` on pipes."""

import subprocess
from contextlib import suppress

import trio

from ...domain.session.events import Event
from ...pi import diagnosis, rpc
from ...pi.decoder import Lines
from ...pi.messages import Record, encode
from .extension_link import CLOSED, write_records
from .worker import BACKLOG, Plan, Worker, WorkerRegistry, discard, terminate

_CHUNK = 1 << 16
_STDERR_KEPT = 8192
# While the model streams, its deltas are read in batches.
_BATCH = 0.025
_STEADY = 8


class HeadlessWorker(Worker):
    def __init__(self, plan: Plan, registry: WorkerRegistry) -> None:
        super().__init__(plan, registry)
        self._to_pi, self._for_pi = trio.open_memory_channel[Record](BACKLOG)
        self._process: trio.Process | None = None
        self._stderr = b""

    @property
    def hosted(self) -> bool:
        return False

    def send(self, record: Record) -> None:
        self._queue(self._to_bridge if rpc.is_for_bridge(record) else self._to_pi, record)

    async def _start(self, lock: int, variables: dict[str, str]) -> int:
        plan, pipes = self.plan, dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._process = await self._registry.locks.spawn(
            lock, plan.command, cwd=plan.cwd, env=variables, umask=plan.umask, start_new_session=True, **pipes
        )
        return self._process.pid

    async def _attend(self) -> Event:
        process = self._process
        assert process and process.stdin and process.stdout and process.stderr
        async with trio.open_nursery() as writer:
            writer.start_soon(write_records, self._for_pi, process.stdin)
            async with trio.open_nursery() as readers:
                readers.start_soon(self._read, process.stdout)
                readers.start_soon(self._keep_stderr, process.stderr)
                status = await process.wait()
                self.exited = True
                # A child may hold the pipes open.
                readers.cancel_scope.relative_deadline = 0.3
            writer.cancel_scope.cancel()
        return diagnosis.death(status, self._stderr.decode(errors="replace"), started=self._ready.is_set())

    async def _read(self, stream: trio.abc.ReceiveStream) -> None:
        lines, streak = Lines(), 0
        while chunk := await stream.receive_some(_CHUNK):
            await self._decode(lines.feed(bytes(chunk)))
            # Only in a steady stream: a short burst, such as a tool call, is followed by news.
            streak = streak + 1 if self.decoder.live.responding else 0
            if streak > _STEADY and len(chunk) < _CHUNK:
                await trio.sleep(_BATCH * self._registry.leisure)

    async def _keep_stderr(self, stream: trio.abc.ReceiveStream) -> None:
        async for chunk in stream:
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]

    async def _shut_down(self) -> None:
        """Abort and end of input, then SIGTERM, then SIGKILL."""
        if (process := self._process) is None:
            return
        assert process.stdin and process.stdout and process.stderr
        async with process.stdin, process.stdout, process.stderr, trio.open_nursery() as nursery:
            # Pi won't exit while its output is unread.
            for stream in (process.stdout, process.stderr):
                nursery.start_soon(discard, stream)
            # Queued replies would start another run, and an open dialog would hang the abort.
            farewell = [rpc.CLEAR_QUEUE, rpc.ABORT, *map(rpc.cancel_dialog, self._dialogs)]
            with trio.move_on_after(self._time_to_leave):
                with suppress(*CLOSED):
                    await process.stdin.send_all(b"\n" + b"".join(map(encode, farewell)))
                await process.stdin.aclose()
                await process.wait()
            await terminate(process)
            nursery.cancel_scope.cancel()
