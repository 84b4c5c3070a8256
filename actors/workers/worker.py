"""A worker looks after one Pi process: it takes records for Pi, and gives the session's actor events.

`run` waits for a turn to start, locks the session file, starts Pi, and decodes what Pi writes until it
exits. The last event says how it ended. Our extension inside Pi, the bridge, connects back to the
supervisor's socket, and is handed to `serve_bridge`.

How the process is started and connected is left to a subclass: headless.py, hosted.py or
in_client_terminal.py.
"""

import logging
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import trio
from attrs import field, frozen

from ...domain.confinement.enclosure import FENCE, Enclosure
from ...domain.environment import MARK, Environment
from ...domain.errors import Code, Refusal, first_leaf
from ...domain.session.inputs import Event
from ...domain.session.progress import DialogClosed, DialogOpened, Ready, Spawned
from ...domain.session.recovery import Crashed, Died
from ...pi import rpc
from ...pi.decoder import Decoder
from ...pi.folders import agent_folder
from ...pi.messages import Record, parse
from ...workspace.confinement import bubblewrap
from . import login_refresh, noted_processes, start_turns
from .confinement import pi_command_to_run
from .extension_link import ExtensionLink
from .file_locks import FileLocks
from .process_marks import CAN_TAG, set_tag

log = logging.getLogger(__name__)

# While the model streams, its row is updated at most once in this many seconds.
_STREAM_INTERVAL = 0.2
# The actor sends one prompt at a time and little else, so a Pi that leaves this many records unread has
# stopped reading. It counts as dead.
BACKLOG = 256
# Once this many events wait for the session's actor, Pi's output is left unread.
_EVENTS_WAITING = 16
_LOOKS_FOR_PI = 250
# Seconds for which an earlier Pi, which may be on its way out, is given to let go of the session file.
_PATIENCE_WITH_LOCK = 2.0


@frozen
class Plan:
    """How a Pi is to be started. Two Pis with equal plans can stand in for each other."""

    command: tuple[str, ...]
    cwd: str
    variables: dict[str, str] = field(repr=False)
    umask: int
    session_file: str
    session_id: str


class WorkerRegistry:
    """Knows the workers that are running, and holds what they share."""

    def __init__(self, locks: FileLocks, bridge_socket: Path, repair_socket: Callable[[], None]) -> None:
        self.locks = locks
        self.bridge_socket = bridge_socket
        # Makes that socket again if it has been removed.
        self.repair_socket = repair_socket
        # Every running worker, spares too, by the token with which its bridge says who it is.
        self.by_token: dict[str, Worker] = {}
        # Those that a session's actor has, by the session's id.
        self.by_session: dict[str, Worker] = {}
        self.starts = trio.Semaphore(start_turns.turns_at_once())

    @property
    def slowdown(self) -> float:
        """The factor by which streamed text is read less often, as nobody follows thirty Pis at once."""
        return min(max(len(self.by_token) / 8, 1), 4)


class Worker(ABC):
    def __init__(self, plan: Plan, registry: WorkerRegistry) -> None:
        self.plan = plan
        self.decoder = Decoder()
        self.exited = False
        # It is started ahead of a session, which may never come. See extension/spare.ts.
        self.starts_as_spare = False
        # Holds what must last as long as the process, such as the lock of a file that it switched to.
        self.belongings = AsyncExitStack()
        self._registry = registry
        # The words that `_start` runs: the plan's, under bubblewrap if the session is enclosed.
        self._command: Sequence[str] = ()
        self.pid: int | None = None
        self._token = secrets.token_hex(8)
        self._emit, self.events = trio.open_memory_channel[Event](_EVENTS_WAITING)
        self._to_bridge, self._for_bridge = trio.open_memory_channel[Record](BACKLOG)
        # Records come from Pi's output and from its bridge. This keeps each batch's events together.
        self._in_order = trio.Lock()
        self._streaming = trio.Event()
        self._open_dialogs: set[str] = set()
        # Set once Pi has answered its first command.
        self._ready = trio.Event()
        self._scope = trio.CancelScope()
        # Cancelled when a queue to Pi overflows.
        self._still_reading = trio.CancelScope()
        self._gone = trio.Event()

    @abstractmethod
    async def _start(self, lock: int, variables: dict[str, str]) -> int:
        """Starts Pi and returns its pid. The descriptor `lock` must stay open for as long as Pi lives."""

    @abstractmethod
    async def _attend(self) -> Event:
        """Waits for Pi to exit, passing any records to `_decode`. Returns the event that says how it did."""

    @abstractmethod
    async def _shut_down(self) -> None:
        """Ends Pi and closes what was opened for it. Pi may have exited already, or never started."""

    def send(self, record: Record) -> None:
        """Queues a record for Pi without waiting. If the queue is full, Pi counts as dead."""
        self._queue(self._to_bridge, record)

    def _queue(self, queue: trio.MemorySendChannel[Record], record: Record) -> None:
        try:
            queue.send_nowait(record)
        except trio.WouldBlock:
            self._still_reading.cancel()

    async def end(self) -> None:
        """Ends Pi, and returns once it is gone. No event reports an ending that was asked for."""
        self._scope.cancel()
        await self._gone.wait()

    async def run(self) -> None:
        """Runs Pi until it exits or `end` is called, and then closes `events`."""
        self._registry.by_token[self._token] = self
        try:
            with self._emit, self._scope:
                try:
                    last = await self._live_and_shut_down()
                except Exception as error:
                    # It runs beside other sessions' workers, and must fail alone.
                    log.exception("%s: its worker crashed", self.plan.session_id)
                    last = Crashed(repr(first_leaf(error)))
                await self._emit.send(last)
        finally:
            del self._registry.by_token[self._token]
            self._gone.set()

    async def _live_and_shut_down(self) -> Event:
        try:
            return await self._live()
        finally:
            self.exited = True
            with trio.CancelScope(shield=True):
                async with self.belongings:
                    await self._shut_down()

    async def _live(self) -> Event:
        """Starts Pi and attends to it. Returns the event that says how it ended."""
        async with trio.open_nursery() as nursery:
            await nursery.start(self._take_turn_to_start)
            nursery.start_soon(self._report_stream)
            try:
                pid = await self._pid_of_pi(await self._start_locked())
                self._emit.send_nowait(Spawned(pid, self.hosted, FENCE in self.plan.variables))
                self.send(rpc.GET_STATE)
            except Refusal as refusal:
                last: Event = Died(str(refusal), hopeless=True)
            else:
                last = Died("Pi stopped reading what it was sent.")
                with self._still_reading:
                    last = await self._attend()
            nursery.cancel_scope.cancel()
        return last

    async def _pid_of_pi(self, started: int) -> int:
        """Returns the pid of Pi itself, which bubblewrap starts within a few milliseconds or not at all."""
        for _ in range(_LOOKS_FOR_PI if self._is_enclosed else 0):
            if children := bubblewrap.children_of(started):
                # Bubblewrap may have been in the middle of starting it when that was tagged.
                set_tag(children[0], self.plan.variables[MARK])
                return children[0]
            await trio.to_thread.run_sync(time.sleep, 0.002)
        return started

    @property
    def _is_enclosed(self) -> bool:
        return Enclosure.named_in(self.plan.variables) is not None

    def _as_pis_own(self, status: int) -> int:
        """Returns Pi's exit status, given that of the process which was started."""
        return bubblewrap.exit_status(status) if self._is_enclosed else status

    @property
    def hosted(self) -> bool:
        """Whether Pi is interactive, so that a terminal can be attached to it."""
        return True

    @property
    def _time_to_leave(self) -> float:
        """The seconds that Pi is given to exit by itself before it is signalled."""
        # A signal during start-up can strand a lock, which stalls every Pi of the user's for 30 s.
        return 0.7 if self._ready.is_set() else 2.0

    async def _take_turn_to_start(self, task_status: trio.TaskStatus[None]) -> None:
        """Reports that it has started once Pi may, and keeps that turn until Pi is ready."""
        async with self._registry.starts:
            task_status.started()
            await start_turns.keep_turn(self._ready, self._cpu_seconds)

    def _cpu_seconds(self) -> float:
        return start_turns.cpu_seconds_of(self.pid)

    @property
    def _agent_folder(self) -> Path:
        return agent_folder(Environment(self.plan.variables, self.plan.cwd))

    async def _ask_to_leave(self) -> None:
        """Has an interactive Pi exit, once it has saved any login that it is refreshing."""
        if login_refresh.is_under_way(self._agent_folder):
            # This aborts its run.
            self.send(rpc.CLEAR_QUEUE)
            await login_refresh.finished(self._agent_folder)
        self.send(rpc.LEAVE)

    async def _start_locked(self) -> int:
        """Locks the session file, starts Pi and returns its pid. Refuses if either can't be done."""
        plan, registry = self.plan, self._registry
        bridge = {"AGENT_BOARD_BRIDGE": str(registry.bridge_socket), "AGENT_BOARD_WORKER": self._token}
        if self.starts_as_spare:
            bridge["AGENT_BOARD_SPARE"] = "1"
        if not CAN_TAG:
            bridge["AGENT_BOARD_REPORT_PROCESSES"] = "1"
        try:
            registry.repair_socket()
            self._command = await pi_command_to_run(plan.command, plan.cwd, plan.variables, plan.session_file)
            async with registry.locks.holding(plan.session_file, _PATIENCE_WITH_LOCK) as lock:
                if lock is None:
                    raise Refusal(
                        f"Another process is writing {plan.session_file}. End it, then resume.",
                        Code.IN_USE,
                        session=plan.session_id,
                    )
                pid = self.pid = await self._start(lock, plan.variables | bridge)
                set_tag(pid, plan.variables[MARK])
                return pid
        except (OSError, ValueError) as error:
            raise Refusal(
                f"Pi could not be started: {error}. Run `agent-board doctor`.", Code.NOT_SET_UP
            ) from None

    async def serve_bridge(
        self, link: ExtensionLink, answer: Callable[[str, Record], Awaitable[str]]
    ) -> None:
        """Talks to this Pi's bridge until it hangs up. `answer` takes the session's id and a call."""

        async def forward() -> None:
            async for record in self._for_bridge:
                link.send(record)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(forward)
            await link.serve(partial(answer, self.plan.session_id), self._decode)
            nursery.cancel_scope.cancel()

    async def _decode(self, lines: list[bytes]) -> None:
        """Turns lines from Pi into events. It waits while the session's actor is behind."""
        async with self._in_order:
            for line in lines:
                if not CAN_TAG and line.startswith(b'{"type":"board_process"'):
                    noted_processes.take_report(self.plan.variables[MARK], parse(line))
                for event in self.decoder.decode(line):
                    if isinstance(event, Ready):
                        self._ready.set()
                    elif isinstance(event, DialogOpened):
                        self._open_dialogs.add(event.dialog.id)
                    elif event == DialogClosed():
                        self._open_dialogs.clear()
                    await self._emit.send(event)
        if self.decoder.streamed:
            self._streaming.set()

    async def _report_stream(self) -> None:
        """Sends one event for all the text that has been streamed in each interval."""
        while True:
            await self._streaming.wait()
            self._streaming = trio.Event()
            async with self._in_order:
                if self.decoder.streamed:
                    await self._emit.send(self.decoder.take_stream())
            await trio.sleep(_STREAM_INTERVAL * self._registry.slowdown)
