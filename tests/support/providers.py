"""A loopback server that answers real Pi as providers do, in six wire formats, and the errors that it gives.

The errors have the shape of those in public reports, with the numbers and names changed.
"""

import base64
import json
import struct
import threading
import time
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from attrs import Factory, frozen
from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, TextMessage

ANTHROPIC, RESPONSES, CODEX = "anthropic-messages", "openai-responses", "openai-codex-responses"
COMPLETIONS, GOOGLE, BEDROCK = "openai-completions", "google-generative-ai", "bedrock-converse-stream"
BEDROCK_VARIABLES = {"AWS_BEDROCK_FORCE_HTTP1": "1", "AWS_BEDROCK_SKIP_AUTH": "1", "AWS_MAX_ATTEMPTS": "1"}
FAILS, BACKS_OFF = None, 10
WEBSOCKET = 101


@frozen
class Case:
    """An error, and what the board must make of it. With a status of 200 or 101, `body` is an event."""

    api: str
    status: int
    body: dict
    # The seconds until the next try, or `FAILS`.
    wait: float | None
    # The row has this much of the provider's sentence.
    shown: str
    headers: dict = Factory(dict)


def error(message, **fields):
    return {"error": {"message": message, **fields}}


def cases():
    """Returns them by name. Codex's WebSocket comes first, as Pi gives that up once it has been refused."""
    soon = int(time.time()) + 7200
    quota = "You exceeded your current quota, please check your plan and billing details."
    plan_limit = error("The usage limit has been reached", type="usage_limit_reached", plan_type="plus")
    plan_lacks = error("Not in your plan", type="usage_not_included", plan_type="free")
    broke = {"code": "server_error", "message": "It broke"}

    def gemini(message, **fields):
        return error(message, code=429, status="RESOURCE_EXHAUSTED", **fields)

    # fmt: off
    return {
        "codex-socket-limit": Case(CODEX, WEBSOCKET, {"type": "error", "error": plan_limit["error"] | {"resets_at": soon}}, 7200, "usage limit"),
        "codex-socket-plan": Case(CODEX, WEBSOCKET, {"type": "error", "status": 429, **plan_lacks}, FAILS, "Not in your plan"),
        "codex-socket-broke": Case(CODEX, WEBSOCKET, {"type": "response.failed", "response": {"error": broke}}, BACKS_OFF, "It broke"),
        "codex-limit": Case(CODEX, 429, plan_limit, BACKS_OFF, "usage limit"),
        "codex-plan": Case(CODEX, 429, plan_lacks, FAILS, "free plan"),
        "openai-broke": Case(RESPONSES, 200, {"type": "response.failed", "response": {"error": broke}}, BACKS_OFF, "It broke"),
        "openai-no-credit": Case(RESPONSES, 429, error(quota, code="insufficient_quota"), FAILS, f"429: {quota}", {"retry-after": "20"}),
        "openai-rate": Case(RESPONSES, 429, error("Please try again in 6m0s. See /billing", code="rate_limit_exceeded"), 360, "429: Please try"),
        "xai-no-credit": Case(RESPONSES, 429, {"error": "Your team has either used all available credits or reached its limit"}, FAILS, "all available credits"),
        "anthropic-plan": Case(ANTHROPIC, 429, error("Later", type="rate_limit_error"), 7200, "429: Later", {"anthropic-ratelimit-unified-reset": str(soon)}),
        "anthropic-long": Case(ANTHROPIC, 429, error("Extra usage is required for long context requests."), FAILS, "Extra usage", {"anthropic-ratelimit-unified-reset": str(soon)}),
        "anthropic-busy": Case(ANTHROPIC, 200, {"type": "error", **error("Overloaded", type="overloaded_error")}, BACKS_OFF, "Overloaded"),
        "anthropic-week": Case(ANTHROPIC, 429, error("Later"), FAILS, "is limited until", {"retry-after": "432000"}),
        "kimi-cycle": Case(ANTHROPIC, 403, error("You've reached your usage limit for this billing cycle.", type="permission_error"), BACKS_OFF, "403: You've reached"),
        "openrouter-parallel": Case(COMPLETIONS, 402, error("This would exceed your credits", code=402, metadata={"reason": "in_flight_budget_exhausted"}), 120, "402: This would", {"retry-after": "120"}),
        "openrouter-no-credit": Case(COMPLETIONS, 402, error("Insufficient credits", code=402), FAILS, "402: Insufficient"),
        "openrouter-daily": Case(COMPLETIONS, 429, error("Rate limit exceeded", code=429), 7200, "429: Rate limit", {"x-ratelimit-reset": f"{soon}000"}),
        "openrouter-broke": Case(COMPLETIONS, 200, error("Provider returned error"), BACKS_OFF, "Provider returned error"),
        "zai-expired": Case(COMPLETIONS, 429, error("Your package is temporarily unavailable", code="1309"), FAILS, "429: Your package"),
        "ollama-memory": Case(COMPLETIONS, 500, error("model requires more system memory (9 GiB) than is available"), FAILS, "more system memory"),
        "gemini-quota": Case(GOOGLE, 429, gemini(quota), BACKS_OFF, quota),
        "gemini-delay": Case(GOOGLE, 429, gemini(quota, details=[{"retryDelay": "340s"}]), 340, quota),
        "gemini-none": Case(GOOGLE, 429, gemini(f"{quota}\n* Quota exceeded, limit: 0\nPlease retry in 43.4s."), FAILS, quota),
        "bedrock-throttled": Case(BEDROCK, 429, {"message": "Too many tokens"}, BACKS_OFF, "Too many tokens", {"x-amzn-errortype": "ThrottlingException"}),
        "bedrock-denied": Case(BEDROCK, 403, {"message": "No access"}, FAILS, "No access", {"x-amzn-errortype": "AccessDeniedException"}),
        "bedrock-model": Case(BEDROCK, 424, {"message": "Unexpected"}, BACKS_OFF, "Unexpected", {"x-amzn-errortype": "ModelErrorException"}),
        "bedrock-broke": Case(BEDROCK, 200, {"message": "It broke"}, BACKS_OFF, "It broke", {":exception-type": "modelStreamErrorException"}),
    }
    # fmt: on


class Providers(ThreadingHTTPServer):
    """Gives every request the answer of `case`."""

    case = None

    def install(self, agent_folder, cases):
        """Adds to Pi a provider for each case, named after it, whose one model is `m`."""
        claims = {"https://api.openai.com/auth": {"chatgpt_account_id": "test"}}
        key = f"a.{base64.b64encode(json.dumps(claims).encode()).decode()}.b"
        common = {"baseUrl": f"http://127.0.0.1:{self.server_port}", "apiKey": key, "models": [{"id": "m"}]}
        file = agent_folder / "models.json"
        providers = json.loads(file.read_text())["providers"]
        providers |= {name: common | {"api": case.api} for name, case in cases.items()}
        file.write_text(json.dumps({"providers": providers}))


@contextmanager
def serving_errors():
    with Providers(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.server.case.status != WEBSOCKET:
            return self.send_error(404)
        socket = WSConnection(ConnectionType.SERVER)
        socket.initiate_upgrade_connection(
            [(k.lower().encode(), v.encode()) for k, v in self.headers.items()], self.path
        )
        list(socket.events())
        with suppress(ConnectionError):
            self.wfile.write(socket.send(AcceptConnection()))
            while not any(
                isinstance(each, TextMessage) and each.message_finished for each in socket.events()
            ):
                socket.receive_data(self.rfile.read1() or None)
            self.wfile.write(socket.send(TextMessage(json.dumps(self.server.case.body))))
            self.rfile.read1()
        return None

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        case, headers = self.server.case, self.server.case.headers
        kind, body = "application/json", json.dumps(case.body).encode()
        if case.status == 200 and case.api == BEDROCK:
            kind, body, headers = "application/vnd.amazon.eventstream", _aws_exception(headers, body), {}
        elif case.status == 200:
            event = f"event: {case.body['type']}\n" if "type" in case.body else ""
            kind, body = "text/event-stream", event.encode() + b"data: " + body + b"\n\n"
        self.send_response(case.status)
        for name, value in {"content-type": kind, "content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _aws_exception(headers, payload):
    """Returns one message of AWS's binary event stream."""
    fields = {":message-type": "exception", ":content-type": "application/json", **headers}
    packed = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    prelude = struct.pack(">II", len(packed) + len(payload) + 16, len(packed))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + packed + payload
    return message + struct.pack(">I", zlib.crc32(message))
