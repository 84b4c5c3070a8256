"""A scripted model behind an OpenAI-style endpoint on loopback. The real Pi drives it."""

import json
import re
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from attrs import frozen

from ..pi.messages import Record, text_of

# What every response is said to use, at the prices below: $0.0045.
TOKENS_IN, TOKENS_OUT = 1000, 100
_PRICES = {"large": (3, 15), "mini": (0.1, 0.4)}


@frozen
class Turn:
    """One response."""

    text: str = ""
    calls: tuple[tuple[str, Record], ...] = ()
    thinking: str = ""
    # Answer with this HTTP error, with `text` as its message.
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()
    finish: str | None = None
    # Seconds between words.
    pace: float = 0.0
    # After the words, stay silent until this is set.
    hold: threading.Event | None = None


def call(tool: str, text: str = "", /, **arguments: Any) -> Turn:
    return Turn(text, ((tool, arguments),))


@frozen
class ModelRequest:
    body: Record
    received: float

    @property
    def user_texts(self) -> list[str]:
        return [text_of(message["content"]) for message in self.body["messages"] if message["role"] == "user"]

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]


class ScriptedModel:
    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        self.port = 0
        self.unscripted: Callable[[ModelRequest], Turn] = lambda request: Turn(
            f"Heard: {request.user_texts[-1][:200]}"
        )
        # Requests to the small model, which the board uses for titles and summaries.
        self.helper_requests: list[ModelRequest] = []
        self.helper: Callable[[ModelRequest], Turn] = lambda _: Turn("no summary is scripted", status=400)
        self._scripts: dict[str, deque[Turn]] = {}
        self._lock = threading.Lock()

    def on(self, cue: str, *turns: Turn | str) -> None:
        """Play these in order to any conversation in which the user has said the cue. The latest cue wins."""
        self._scripts[cue] = deque(Turn(turn) if isinstance(turn, str) else turn for turn in turns)

    def turn_for(self, request: ModelRequest) -> Turn:
        if request.body["model"] == "mini":
            self.helper_requests.append(request)
            return self.helper(request)
        with self._lock:
            self.requests.append(request)
            for text in reversed(request.user_texts):
                for cue, turns in list(self._scripts.items()):
                    if turns and cue in text:
                        return turns.popleft()
        return self.unscripted(request)

    def install(self, agent_folder: Path) -> None:
        """Make this the only model of a Pi agent folder."""
        models = [
            {
                "id": name,
                "reasoning": True,
                "input": ["text", "image"],
                "cost": {"input": rate_in, "output": rate_out, "cacheRead": 0, "cacheWrite": 0},
            }
            for name, (rate_in, rate_out) in _PRICES.items()
        ]
        provider = {
            "baseUrl": f"http://127.0.0.1:{self.port}/v1",
            "api": "openai-completions",
            "apiKey": "none",
        }
        agent_folder.mkdir(parents=True, exist_ok=True)
        (agent_folder / "models.json").write_text(
            json.dumps({"providers": {"scripted": provider | {"models": models}}})
        )
        (agent_folder / "settings.json").write_text(
            json.dumps({"defaultProvider": "scripted", "defaultModel": "large"})
        )


@contextmanager
def serving() -> Iterator[ScriptedModel]:
    model = ScriptedModel()
    with _Server(model) as server:
        model.port = server.server_port
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        # Pi hangs up, even mid-request, whenever it is stopped.
        with suppress(ConnectionError, json.JSONDecodeError):
            super().handle()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        turn = self.server.model.turn_for(ModelRequest(body, time.monotonic()))
        self.send_response(turn.status)
        self.send_header("Content-Type", "text/event-stream" if turn.status == 200 else "application/json")
        for name, value in turn.headers:
            self.send_header(name, value)
        self.end_headers()
        if turn.status == 200:
            self._stream(turn)
        else:
            self.wfile.write(json.dumps({"error": {"message": turn.text}}).encode())

    def _stream(self, turn: Turn) -> None:
        for field, text in (("reasoning_content", turn.thinking), ("content", turn.text)):
            for word in re.findall(r"\s*\S+|\s+", text):
                self._chunk({field: word})
                time.sleep(turn.pace)
        if turn.hold:
            turn.hold.wait()
        for index, (tool, arguments) in enumerate(turn.calls):
            function = {"name": tool, "arguments": json.dumps(arguments)}
            self._chunk(
                {
                    "tool_calls": [
                        {
                            "index": index,
                            "id": f"call_{secrets.token_hex(6)}",
                            "type": "function",
                            "function": function,
                        }
                    ]
                }
            )
        usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}
        self._chunk({}, turn.finish or ("tool_calls" if turn.calls else "stop"), usage)
        self.wfile.write(b"data: [DONE]\n\n")

    def _chunk(self, delta: Record, finish: str | None = None, usage: Record | None = None) -> None:
        chunk = {
            "id": "scripted",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
            "usage": usage,
        }
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
