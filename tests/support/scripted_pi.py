"""A stand-in for Pi and our extension, which runs as a task and plays the turns that a test scripts.

It speaks Pi's records over the real bridge and writes a real session file, so decoding, delivery,
confirmation and audits are the product's own. A turn is one of:

- a string, which is the final text of a run;
- a `Turn` or `call(...)` of the demo's model, for errors, `write`, `board_ask` and the other board tools;
- a `Tool`, `writes(...)` or `Gate`, which is a tool call that runs Python;
- `STALL`, `THINK`, or `Die()`.
"""

import inspect
import itertools
import json
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

import trio
import trio.testing
from agent_board.actors.workers.extension_link import CLOSED
from agent_board.actors.workers.worker import Worker
from agent_board.demo.model import Turn
from agent_board.pi import diagnosis, session_file
from agent_board.pi.decoder import Lines
from agent_board.pi.messages import encode, parse, text_of
from attrs import frozen

COST = 0.01
_USAGE = {"input": 1000, "output": 100, "cost": {"total": COST}}
# Above the largest pid that any system gives out, so that nothing done to one reaches a real process.
_pids = itertools.count(1 << 23)
_ids = (f"{number:08x}" for number in itertools.count())

# Pi hangs. Or it is well, and its model says nothing for ever.
STALL, THINK = object(), object()


@frozen
class Die:
    """Pi exits instead of answering."""

    status: int = 1
    stderr: str = ""


class Tool:
    """A tool call that runs `action(directory)` in the session's directory. The action may be async."""

    def __init__(self, action):
        self.action = action


def writes(files):
    """Returns a tool call that writes these texts, by their paths."""

    def write(directory):
        for name, text in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text)

    return Tool(write)


class Gate(Tool):
    """A tool call, or a point given to `Script.hold`, at which Pi waits until the test opens it."""

    def __init__(self):
        super().__init__(lambda _: self.pass_through())
        # How often Pi has come to it.
        self.reached = 0
        self._opened = trio.Event()

    def open(self):
        self._opened.set()

    async def pass_through(self):
        self.reached += 1
        await self._opened.wait()


class Script:
    """What every scripted Pi of one test does, and what they have been asked."""

    # Where `hold` can stop a Pi: at its start, at each step of taking a prompt, and before it settles.
    POINTS = ("starting", "received", "accepted", "announced", "recorded", "settling")

    def __init__(self):
        # Every Pi that was started, oldest first.
        self.started = []
        # For each request to the model, the user's messages so far.
        self.requests = []
        # Each `board_summarize` record, and what answers it: a function that returns the text, or None.
        self.summary_requests = []
        self.summarize = lambda request: None
        # The models that a Pi can use, of which the first is the default. Then that of each request.
        self.models = ["scripted/large", "scripted/other", "second/model"]
        self.models_asked = []
        # Given a request's model and what the user has said, returns the error that it gets, or None.
        self.refuse = lambda model, said: None
        self._turns = {}
        self._holds = {}

    def on(self, cue, *turns):
        """Plays these in order to any conversation in which the user has said the cue. The latest cue wins."""
        self._turns[cue] = deque(turns)

    def hold(self, point):
        """Returns a gate at which every Pi now waits when it comes to that point."""
        assert point in self.POINTS
        self._holds[point] = Gate()
        return self._holds[point]

    def of(self, session_id):
        """Returns the Pis that were started for a session, oldest first."""
        return [pi for pi in self.started if pi.plan.session_id == session_id]

    @property
    def living(self):
        return [pi for pi in self.started if pi.alive]

    async def reach(self, point):
        if point in self._holds:
            await self._holds[point].pass_through()

    def next_turn(self, said, model):
        self.requests.append(said)
        self.models_asked.append(model)
        if refusal := self.refuse(model, said):
            return refusal
        for text in reversed(said):
            for cue, turns in self._turns.items():
                if turns and cue in text:
                    return turns.popleft()
        return f"Heard: {said[-1][:200]}"


class ScriptedWorker(Worker):
    """The supervisor's end of a scripted Pi. `connect` gives a stream to the supervisor's bridge."""

    def __init__(self, plan, registry, *, script, connect):
        super().__init__(plan, registry)
        self._script, self._connect, self._pi = script, connect, None

    @property
    def hosted(self):
        return False

    async def _start(self, lock, variables):
        self._pi = ScriptedPi(self._script, self.plan, variables["AGENT_BOARD_WORKER"], os.dup(lock))
        return self._pi.pid

    async def _pid_of_pi(self, started):
        """No bubblewrap stands before a scripted Pi, so looking for its child would only use up real time."""
        return started

    async def _attend(self):
        ours, theirs = trio.testing.memory_stream_pair()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._pi.run, theirs)
            await self._connect(ours)
        return diagnosis.death(self._pi.death.status, self._pi.death.stderr, started=self._ready.is_set())

    async def _shut_down(self):
        if self._pi:
            self._pi.die()


class ScriptedPi:
    def __init__(self, script, plan, token, lock):
        self.plan, self.pid = plan, next(_pids)
        self.started_at = trio.current_time()
        self.death = None
        # The records that it has read.
        self.received = []
        self._script, self._token, self._lock = script, token, lock
        self._life, self._thinking = trio.CancelScope(), trio.CancelScope()
        self._busy = self._pausing = self._has_request_open = False
        self._steering = []
        # For each call to the supervisor that waits for its result, where to put that.
        self._calls = {}
        changes = [entry["model"] for entry in self._entries() if entry["type"] == "model_change"]
        self._recorded_model, self.thinking = (changes or [None])[-1], None
        named = plan.command[plan.command.index("--model") + 1] if "--model" in plan.command else None
        restored = self._recorded_model if self._recorded_model in script.models else None
        self.model = named or restored or script.models[0]
        script.started.append(self)

    @property
    def alive(self):
        return self.death is None

    def die(self, how=None):
        """Ends it at once, by default as SIGKILL would."""
        if self.alive:
            self.death = how or Die(-9)
            self._life.cancel()
            os.close(self._lock)

    def emit(self, kind, /, **fields):
        """Writes a record to the supervisor."""
        if self.alive:
            self._to_write.send_nowait(encode({"type": kind, **fields}))

    async def run(self, stream):
        self._to_write, waiting = trio.open_memory_channel(float("inf"))
        async with stream, trio.open_nursery() as writer:
            writer.start_soon(_write_all, waiting, stream)
            with self._to_write, self._life:
                async with trio.open_nursery() as self._nursery:
                    self.emit("hello", worker=self._token)
                    await self._script.reach("starting")
                    await self._read(stream)

    async def _read(self, stream):
        lines = Lines()
        async for chunk in stream:
            for record in map(parse, lines.feed(bytes(chunk))):
                self.received.append(record)
                await self._obey(record)

    async def _obey(self, record):
        match record["type"]:
            case "get_state":
                names = [entry["name"] for entry in self._entries() if entry["type"] == "session_info"]
                model = _model(self.model)
                self.emit("board_recorded_model", model=_model(self._recorded_model or self.model))
                self._respond(record, sessionId="scripted", model=model, sessionName=(names or [None])[-1])
            case "prompt":
                await self._take_prompt(record)
            case "board_set_model":
                error = None if record["model"] in self._script.models else "Pi does not list it"
                if error is None:
                    self.select_model(record["model"])
                    self.thinking = record["thinking"]
                self.emit("board_model_set", model=record["model"], thinking=record["thinking"], error=error)
            case "clear_queue":
                self._steering.clear()
            case "set_session_name":
                if self._entries():
                    self._append("session_info", name=record["name"])
                self.emit("session_info_changed", name=record["name"])
            case "board_pause":
                self._pausing = self._busy
                if record["eager"]:
                    self._thinking.cancel()
            case "board_probe" if self._has_request_open:
                self.emit("board_request_open")
            case "board_admit":
                self._admitted.set()
            case "board_summarize":
                self._script.summary_requests.append(record)
                if (text := self._script.summarize(record)) is not None:
                    self.answer_summary(record, text)
            case "board_result" | "extension_ui_response" if record["id"] in self._calls:
                self._calls.pop(record["id"]).send_nowait(record)

    def select_model(self, model):
        self.model = model
        if self._entries():
            self._append("model_change", model=model)
        self.emit("model_select", model=_model(model))

    def has_running(self, agents=(), servers=()):
        """Reports all that other extensions have running in the background."""
        self.emit("board_background", agents=agents, servers=servers)

    def wake(self):
        """Starts a run as another extension does, which waits to be admitted."""

        async def work_once_admitted():
            await self._admitted.wait()
            await self._work()

        self._busy, self._admitted = True, trio.Event()
        self.emit("board_woken")
        self._nursery.start_soon(work_once_admitted)

    def answer_summary(self, request, text):
        message = _assistant([{"type": "text", "text": text}], "stop")
        asked = {"kind": request["kind"], "ticket": request["ticket"], "wanted": request["model"]}
        self.emit("board_summary", message=message, **asked)

    def _respond(self, command, **data):
        self.emit("response", command=command["type"], success=True, data=data)

    async def _take_prompt(self, record):
        await self._script.reach("received")
        self._steering.append(record["message"])
        if self._busy:
            self.emit("queue_update", steering=self._steering)
            self._respond(record, disposition="queued")
        else:
            self._busy = True
            self._respond(record, disposition="started")
            self._nursery.start_soon(self._work)

    async def _work(self):
        """Plays one run: turns until the model calls no tool and no message is waiting."""
        self.emit("agent_start")
        goes_on = True
        while (goes_on or self._steering) and not self._pausing:
            if self._steering:
                await self._script.reach("accepted")
                message = {"role": "user", "content": self._steering.pop(0)}
                self.emit("message_end", message=message)
                await self._script.reach("announced")
                self._append("message", message=message)
                await self._script.reach("recorded")
            goes_on = await self._play(self._script.next_turn(said_in(self.plan.session_file), self.model))
            self.emit("turn_end")
        await self._script.reach("settling")
        self._busy = self._pausing = False
        self.emit("agent_settled")

    async def _play(self, turn):
        """Plays one turn, and returns whether it called a tool."""
        if isinstance(turn, Die):
            self.die(turn)
            await trio.sleep_forever()
        if turn is STALL or turn is THINK:
            self._has_request_open = turn is THINK
            with trio.CancelScope() as self._thinking:
                await trio.sleep_forever()
            self._record(_assistant([], "aborted"))
            return False
        if isinstance(turn, Tool):
            return await self._respond_and_call(Turn(calls=(("python", {}),)), turn.action)
        return await self._respond_and_call(Turn(turn) if isinstance(turn, str) else turn, None)

    async def _respond_and_call(self, turn, action):
        if turn.status != 200:
            # Status 0 stands for a connection that failed.
            response = {"status": turn.status or None, "headers": dict(turn.headers)}
            self.emit("board_provider_error", error=turn.text, retryable=not turn.status, **response)
            self._record(_assistant([], "error") | {"errorMessage": turn.text})
            return False
        calls = [
            {"type": "toolCall", "id": f"call_{next(_ids)}", "name": name, "arguments": arguments}
            for name, arguments in turn.calls
        ]
        stop = turn.finish or ("toolUse" if calls else "stop")
        self._record(_assistant([{"type": "text", "text": turn.text}, *calls], stop))
        for call in calls:
            about = {"toolCallId": call["id"], "toolName": call["name"]}
            self.emit("tool_execution_start", args=call["arguments"], **about)
            result = await (self._run_action(action) if action else self._run_tool(call))
            self.emit("tool_execution_end", **about)
            text = result.get("error") or result.get("text") or ""
            self._record({"role": "toolResult", "content": text, "isError": "error" in result, **about})
        return bool(calls)

    async def _run_action(self, action):
        result = action(Path(self.plan.cwd))
        result = await result if inspect.isawaitable(result) else result
        return {"text": result if isinstance(result, str) else "done"}

    async def _run_tool(self, call):
        name, arguments = call["name"], call["arguments"]
        if name == "board_ask":
            return await self.call("ask", arguments)
        if name == "write":
            verdict = await self.call("may_write", {"path": arguments["path"]})
            if "error" in verdict:
                return verdict
            return await self._run_action(writes({arguments["path"]: arguments["content"]}).action)
        assert name.startswith("board_"), f"The scripted Pi has no {name} tool. Use a Tool instead."
        result = await self.call(name, arguments | {"call": call["id"]})
        return result if "error" in result else json.loads(result["text"])

    async def call(self, name, arguments):
        """Calls the supervisor as our extension does, and returns a record with `text` or `error`."""
        return await self._ask("board_call", name=name, arguments=arguments)

    async def open_dialog(self, method, title, **fields):
        """Opens a dialog as another extension does, and returns the record that answers it."""
        return await self._ask("extension_ui_request", method=method, title=title, **fields)

    async def _ask(self, kind, /, **fields):
        call_id = next(_ids)
        self._calls[call_id], result = trio.open_memory_channel(1)
        self.emit(kind, id=call_id, **fields)
        return await result.receive()

    def _entries(self):
        return list(session_file.entries(self.plan.session_file))

    def _record(self, message):
        self.emit("message_end", message=message)
        self._append("message", message=message)

    def _append(self, kind, **fields):
        if not self.alive:
            return
        path = Path(self.plan.session_file)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            if not file.tell():
                file.write(encode({"type": "session", "version": 3, "id": next(_ids), "cwd": self.plan.cwd}))
                file.write(encode({"type": "model_change", "id": next(_ids), "model": self.model}))
            file.write(encode({"type": kind, "id": next(_ids), **fields}))


def said_in(file, role="user"):
    """Returns the texts of a role's messages in a session file."""
    messages = [entry["message"] for entry in session_file.entries(file) if "message" in entry]
    return [text_of(message["content"]) for message in messages if message["role"] == role]


def _model(name):
    provider, _, model_id = name.partition("/")
    return {"provider": provider, "id": model_id, "cost": {"input": 0 if "free" in name else 1}}


def _assistant(content, stop):
    return {"role": "assistant", "content": content, "stopReason": stop, "usage": _USAGE}


async def _write_all(chunks, stream):
    with suppress(*CLOSED):
        async for chunk in chunks:
            await stream.send_all(chunk)
