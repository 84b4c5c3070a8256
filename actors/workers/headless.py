"""The worker for background runs, which is `pi --mode rpc` on pipes.

Pi's own commands and events go through its standard input and output. Only the records that are meant
for our extension go through the bridge.
"""

import subprocess
from contextlib import suppress

import trio

from ...domain.session.inputs import Event
from ...pi import diagnosis, rpc
from ...pi.decoder import Lines
from ...pi.messages import Record, encode
from . import login_refresh
from .child_processes import LAST_OUTPUT_SECONDS, discard_output, terminate
from .extension_link import CLOSED, write_records
from .worker import BACKLOG, Plan, Worker, WorkerRegistry

_CHUNK = 1 << 16
# This many bytes at the end of Pi's stderr are kept, to explain its death.
_STDERR_KEPT = 8192
# Once this many reads in a row have found the model streaming, there is a pause between reads, so that
# each brings many deltas.
_READS_BEFORE_BATCHING = 8
_BATCH_SECONDS = 0.025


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
            lock,
            self._command,
            cwd=plan.cwd,
            env=variables,
            umask=plan.umask,
            start_new_session=True,
            **pipes,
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
                readers.cancel_scope.relative_deadline = LAST_OUTPUT_SECONDS
            writer.cancel_scope.cancel()
        return diagnosis.death(
            self._as_pis_own(status), self._stderr.decode(errors="replace"), started=self._ready.is_set()
        )

    async def _read(self, stream: trio.abc.ReceiveStream) -> None:
        lines, streak = Lines(), 0
        while chunk := await stream.receive_some(_CHUNK):
            await self._decode(lines.feed(bytes(chunk)))
            # A short burst, such as a tool call, is not held back: what follows it should show at once.
            streak = streak + 1 if self.decoder.live.responding else 0
            if streak > _READS_BEFORE_BATCHING and len(chunk) < _CHUNK:
                await trio.sleep(_BATCH_SECONDS * self._registry.slowdown)

    async def _keep_stderr(self, stream: trio.abc.ReceiveStream) -> None:
        async for chunk in stream:
            self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]

    async def _shut_down(self) -> None:
        """Has Pi abort its run and closes its input. If it does not exit then, it is signalled."""
        if (process := self._process) is None:
            return
        assert process.stdin and process.stdout and process.stderr
        async with process.stdin, process.stdout, process.stderr, trio.open_nursery() as nursery:
            # Pi won't exit while its output is unread.
            for stream in (process.stdout, process.stderr):
                nursery.start_soon(discard_output, stream)
            # Queued replies would start another run, and an open dialog would hang the abort.
            farewell = [rpc.CLEAR_QUEUE, rpc.ABORT, *map(rpc.cancel_dialog, self._open_dialogs)]
            with trio.move_on_after(self._time_to_leave), suppress(*CLOSED):
                # The newline ends a record whose writing was cut short.
                await process.stdin.send_all(b"\n" + b"".join(map(encode, farewell)))
            await self._let_login_be_saved(process)
            await process.stdin.aclose()
            with trio.move_on_after(self._time_to_leave):
                await process.wait()
            # A Pi that was still starting may have begun a refresh since.
            await self._let_login_be_saved(process)
            await terminate(process)
            nursery.cancel_scope.cancel()

    async def _let_login_be_saved(self, process: trio.Process) -> None:
        if process.returncode is None:
            await login_refresh.finished(self._agent_folder)
