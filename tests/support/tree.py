"""The supervisor's real nursery tree in the test's own process, on a scratch store and a mock clock.

Only Pi is replaced (scripted_pi.py). Requests go through the real request table, rows come from the real
feed, and git is real. Time passes only while the test awaits something of this class or of its `clock`.
"""

import json
import os
import shlex
import subprocess
import sys
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

import psutil
import trio
import trio_websocket
from agent_board.actors.api import routing as api
from agent_board.actors.gateway.bridge import serve_bridge
from agent_board.actors.hub import Foundation
from agent_board.actors.roster.caller import Caller
from agent_board.actors.supervisor import open_supervisor
from agent_board.actors.workers.file_locks import FileLocks
from agent_board.domain.environment import Environment
from agent_board.domain.errors import Refusal
from agent_board.domain.session import commands
from agent_board.domain.task import Launch, Task
from agent_board.persistence.store import Store
from agent_board.protocol.request import new_id
from agent_board.protocol.sessions import Act
from agent_board.protocol.starting import Dispatch
from agent_board.protocol.transport import frames
from agent_board.protocol.transport.address import Address
from agent_board.protocol.transport.frames import Lost
from agent_board.workspace.own_git.exchange import exchange_around
from attrs import evolve

from .faulty_store import FaultyStore
from .scripted_pi import Script, ScriptedWorker, said_in
from .stepped_clock import SteppedClock


class ScriptedPreflight:
    def __init__(self, script):
        self._script = script

    async def models(self, environment, cwd, *, confined=False):
        await trio.lowlevel.checkpoint()
        return self._script.models


class Pending:
    """A request that is under way. Its outcome is a result, a `Refusal`, or `Lost` after a kill."""

    def __init__(self, clock, request):
        self._clock, self._request = clock, request
        self.begun, self.done, self.outcome = trio.Event(), False, None

    def finish(self, outcome):
        self.begun.set()
        if not self.done:
            self.done, self.outcome = True, outcome

    async def result(self, *, within=10):
        await self._clock.until(lambda: self.done, f"an answer to {self._request}", within=within)
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


class ShellGate:
    """A shell command, for a hook, a check or a job, that runs until the test opens it."""

    def __init__(self, path):
        self._open, self._entered = path.with_suffix(".open"), path.with_suffix(".entered")
        opened, entered, home = (shlex.quote(str(each)) for each in (self._open, self._entered, path.parent))
        self.command = f"echo $$ >> {entered}; while [ ! -e {opened} ] && [ -d {home} ]; do sleep 0.01; done"

    @property
    def pids(self):
        return list(map(int, self._entered.read_text().split())) if self._entered.exists() else []

    @property
    def reached(self):
        return len(self.pids)

    def holding(self):
        return 0 if self._open.exists() else sum(map(_is_asleep, self.pids))

    def open(self):
        self._open.touch()


def _is_asleep(pid):
    """A process that has been signalled is awake at once, though it may take a while to end."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_SLEEPING
    except psutil.NoSuchProcess:
        return False


class Tree:
    """One store, and the supervisors that run on it one after another."""

    def __init__(self, home, nursery, clock=None):
        self.home, self.project, self.root = home, home / "project", home / "agent" / "agent-board"
        self.trees = home / "agent-board-worktrees"
        for folder in (self.project, home / "run", self.root):
            folder.mkdir(parents=True)
        (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PI_CODING_AGENT_DIR": str(home / "agent"),
            # It must be found, and is never run.
            "AGENT_BOARD_PI": sys.executable,
            "GIT_CONFIG_NOSYSTEM": "1",
            # Keeps a real systemd-inhibit from reaching the system.
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={home}/no-bus",
        }
        self.environment = Environment(variables, str(self.project))
        self.clock, self.pi = clock or SteppedClock(), Script()
        self.clock.holds.append(lambda: bool(self.store and self.store.blocked))
        # These three are the current supervisor's.
        self.supervisor = self.store = self.client = None
        # How the last supervisor ended: "stop", "restart", "killed" or "gave up".
        self.farewell = None
        self._nursery, self._locks = nursery, FileLocks(self.root)
        self._pending, self._gates = [], []

    @property
    def parts(self):
        return self.supervisor.parts

    async def start(self):
        """Starts a supervisor on the store, and returns once it has recovered."""
        assert self.supervisor is None
        self.farewell, self._life = None, trio.CancelScope()
        self._nursery.start_soon(self._supervise)
        await self.clock.until(lambda: self.supervisor and self.parts.recovered.is_set(), "recovery")

    async def _supervise(self):
        with closing(Store.open(self.root)) as store:
            self.store = FaultyStore(store)
            foundation = evolve(
                Foundation.load(
                    Address(self.root), self.home / "run", self.store, self._locks, self.environment
                ),
                headless_worker=partial(ScriptedWorker, script=self.pi, connect=self._connect),
                preflight=ScriptedPreflight(self.pi),
            )
            async with open_supervisor(foundation, partial(self._cut_off, "gave up")) as self.supervisor:
                with self._life, self.parts.feed.subscription() as subscription:
                    self.client = Caller(self.environment, subscription)
                    await self.supervisor.recover()
                    self.farewell = await self.supervisor.run_until_left()
        self.supervisor = None

    async def _connect(self, stream):
        if self._life.cancel_called:
            # Its supervisor is as good as dead, so this Pi was never really started.
            await trio.sleep_forever()
        await serve_bridge(self.parts, stream)

    def _cut_off(self, farewell):
        """From here on nothing is stored, answered or done by any Pi, while the tasks are cancelled."""
        self.farewell, self.store.full = farewell, True
        self.store.release()
        self._life.cancel()
        for pi in self.pi.living:
            pi.die()
        for pending in self._pending:
            pending.finish(Lost())

    async def kill(self):
        """Ends the supervisor and its Pis as SIGKILL would, except that shielded git commands finish."""
        self._cut_off("killed")
        await self.gone()

    async def leave(self, farewell="stop"):
        self.supervisor.leave(farewell)
        await self.gone()

    async def gone(self):
        await self.clock.until(lambda: self.supervisor is None, "the supervisor to end", within=60)

    async def kill_and_restart(self):
        await self.kill()
        await self.start()

    async def close(self):
        for gate in self._gates:
            gate.open()
        if self.supervisor:
            await self.kill()

    def begin(self, request):
        """Sends a request without waiting for its answer. Requests begin in order, as on one connection."""
        pending, parts, client = Pending(self.clock, request), self.parts, self.client
        earlier = self._pending[-1:]

        async def answer():
            for each in earlier:
                await each.begun.wait()
            pending.begun.set()
            try:
                pending.finish(await api.answer(parts, request, client))
            except Refusal as refusal:
                pending.finish(refusal)

        self._pending.append(pending)
        self.parts.branches["requests"].start(answer)
        return pending

    async def ask(self, request):
        return await self.begin(request).result()

    async def ask_at_once(self, *requests):
        """Returns each request's result or `Refusal`."""
        pending = list(map(self.begin, requests))
        await self.clock.until(lambda: all(each.done for each in pending), f"answers to {requests}")
        return [each.outcome for each in pending]

    @asynccontextmanager
    async def connection(self):
        """Connects to the real socket. Yields a function that sends a request and returns the response."""
        stream = await trio.open_unix_socket(self.parts.sockets.board)
        async with stream, trio.open_nursery() as nursery:
            socket = await trio_websocket.wrap_client_stream(nursery, stream, "localhost", "/")
            await socket.get_message()

            async def exchange(request):
                await socket.send_message(frames.encode(1, request))
                return json.loads(await socket.get_message())

            yield exchange
            nursery.cancel_scope.cancel()

    async def refused(self, request):
        """Returns the `Refusal` that a request must meet."""
        try:
            result = await self.ask(request)
        except Refusal as refusal:
            return refusal
        raise AssertionError(f"{request} was answered with {result}")

    def dispatch(self, prompt, **options):
        """Returns the request for a new session. The options are fields of `Task` or of `Launch`."""
        launch = Launch(**{key: options.pop(key) for key in Launch.__annotations__ if key in options})
        defaults = {"id": new_id(), "cwd": str(self.project)}
        return Dispatch(Task(prompt=prompt, launch=launch, **defaults | options))

    async def run(self, prompt, **options):
        """Dispatches a session and returns its id."""
        return (await self.ask(self.dispatch(prompt, **options)))["id"]

    async def finish(self, prompt, **options):
        """Dispatches a session and returns its row once its run is over."""
        return await self.settled(await self.run(prompt, **options))

    async def act(self, session, command):
        return await self.ask(Act(session, command))

    async def send(self, session, text, *, follow_up=False):
        return await self.act(session, commands.Send(new_id(), text, follow_up))

    async def answer(self, session, value):
        return await self.act(session, commands.Answer(new_id(), value))

    def row(self, session):
        return self.parts.feed.json_of(session)

    def rows(self):
        return list(map(self.row, self.parts.feed.rows))

    def has(self, session, condition=lambda row: True, **fields):
        """Returns the session's row if it has these fields and meets the condition."""
        row = self.row(session)
        return row if fields.items() <= row.items() and condition(row) else None

    async def until(self, session, condition=lambda row: True, *, within=10, **fields):
        matching = partial(self.has, session, condition, **fields)
        return await self.clock.until(matching, lambda: f"{fields} in {self.row(session)}", within=within)

    async def settled(self, session, *, within=10):
        return await self.until(session, lambda row: row["state"] not in ("queued", "working"), within=within)

    async def reached(self, gate, times=1):
        """Waits for a `Gate` or a `ShellGate` to be reached, and for the rows to show it."""
        await self.clock.until(lambda: gate.reached >= times, "a gate to be reached")
        await self.clock.advance(0.01)

    def said(self, session, role="user"):
        return said_in(self.row(session)["session_file"], role)

    def configure(self, text):
        (self.root / "config.toml").write_text(text)
        if self.supervisor:
            self.parts.settings.reload()

    def shell_gate(self):
        self._gates.append(gate := ShellGate(self.home / f"gate{len(self._gates)}"))
        self.clock.holds.append(gate.holding)
        return gate

    def git(self, *arguments, cwd=None):
        # As before a session's command.
        with suppress(Refusal, OSError):
            exchange_around(cwd or self.project, self.environment.variables)
        options = {"cwd": cwd or self.project, "env": self.environment.variables, "text": True}
        done = subprocess.run(["git", *map(str, arguments)], capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files, cwd=None, message=None):
        for name, text in files.items():
            path = Path(cwd or self.project, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.git("add", "-A", cwd=cwd)
        self.git("commit", "-m", message or "Add " + ", ".join(files), cwd=cwd)
