"""Turns the JSON Lines that Pi and our extension write into a session's events, with no I/O.

A record that is unknown or malformed yields nothing.
"""

from ..domain.pi_tools import describe_call
from ..domain.rows.stream import LiveOutput
from ..domain.session.attachment import Detached, Drafted, Renamed
from ..domain.session.budget import SubagentSeen
from ..domain.session.delivery import Prompted, PromptRejected, UserMessage
from ..domain.session.inputs import Event
from ..domain.session.model_choice import ModelChanged, ModelSet
from ..domain.session.parts.conversation import Dialog
from ..domain.session.progress import (
    Compacting,
    DialogClosed,
    DialogOpened,
    Expecting,
    Ready,
    Responded,
    Retrying,
    RunStarted,
    Settled,
    Spent,
    Streamed,
    ToolEnded,
    ToolStarted,
    TrustKnown,
    TurnEnded,
)
from ..domain.session.provider_waits import ProviderFailed
from ..domain.session.summaries import Summarized
from ..domain.session.watchdog import RequestOpen
from ..domain.text import error_gist, one_line
from . import diagnosis, streaming
from .extension_records import extension_event
from .messages import (
    Record,
    mapping,
    model_of,
    number,
    parse,
    response_of,
    sequence,
    string,
    text_of,
    usage_of,
)
from .provider_errors import FailedRequest, setback_of

# In bytes: far more than any message, but a process that never ends its line can't take all the memory.
_LONGEST_LINE = 128 * 1024 * 1024
# These records repeat what came before and can run to megabytes, so they are not parsed.
_REPEATS = (b'{"type":"agent_end"', b'{"type":"message_start"')
# The records whose type says all.
_PLAIN: dict[str, Event] = {
    "agent_start": RunStarted(),
    "board_expecting": Expecting(),
    "board_detach": Detached(),
    "board_dialogs_closed": DialogClosed(),
    "board_request_open": RequestOpen(),
    "board_subagent": SubagentSeen(),
    "turn_end": TurnEnded(),
    "compaction_start": Compacting(True),
}


class Lines:
    """Splits a stream of bytes into lines, on LF alone: U+2028 arrives raw inside strings.

    A line that outgrows `longest` before its end arrives is discarded, and comes out empty.
    """

    def __init__(self, longest: int = _LONGEST_LINE) -> None:
        self._longest = longest
        self._partial = bytearray()
        self._overflowed = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """Returns the lines that this chunk completes."""
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = b"" if self._overflowed else bytes(self._partial) + lines[0]
            self._partial.clear()
            self._overflowed = False
        self._partial += rest
        if len(self._partial) > self._longest:
            self._partial.clear()
            self._overflowed = True
        return lines


class Decoder:
    """Decodes one Pi's records, and keeps in `live` what it is streaming."""

    def __init__(self) -> None:
        self.live = LiveOutput()
        # A hosted Pi said that the user is quitting it.
        self.quitting = False
        # How many steering messages wait in Pi's queue.
        self._steering = 0
        # The model that the session file last names.
        self._recorded_model: str | None = None
        # Deltas come by the thousand, so they are gathered until `take_stream` is called.
        self.streamed = False

    def take_stream(self) -> Event:
        """Returns one event for all that has been streamed since the last call."""
        self.streamed = False
        return Streamed(self.live.text or None)

    def decode(self, line: bytes) -> list[Event]:
        record = {} if line.startswith(_REPEATS) else parse(line)
        # See extension/in-order.ts.
        if record.get("statusKey") == "agent-board:record":
            record = parse(string(record.get("statusText")).encode(errors="replace"))
        match kind := string(record.get("type")):
            case "message_update" | "tool_execution_update":
                streaming.observe(self.live, kind, record)
                self.streamed = True
            case "message_end":
                return self._message(mapping(record.get("message")))
            case "board_quit":
                self.quitting = True
            case "board_recorded_model":
                self._recorded_model = _model(record)
            case "queue_update":
                self._steering = len(sequence(record.get("steering")))
            case "response":
                return self._response(record)
            case "compaction_end":
                return [Compacting(False), Spent(usage_of(mapping(record.get("result"))))]
            case _:
                event = _PLAIN.get(kind) or extension_event(kind, record) or _event(kind, record)
                streaming.observe(self.live, kind, record, getattr(event, "description", ""))
                return [event] if event else []
        return []

    def _message(self, message: Record) -> list[Event]:
        match message.get("role"):
            case "user":
                return [UserMessage(text_of(message.get("content")))]
            case "assistant":
                streaming.responded(self.live)
                self.streamed = False
                return [Responded(response_of(message))]
        return [Spent(usage_of(message))] if message.get("usage") else []

    def _response(self, record: Record) -> list[Event]:
        """Decodes Pi's answer to one of our commands."""
        data, error = mapping(record.get("data")), string(record.get("error"))
        match record.get("command"), record.get("success"):
            case "get_state", True:
                session_id, name = (string(data.get(key)) or None for key in ("sessionId", "sessionName"))
                model = _model(data)
                return [
                    Ready(session_id, model, name, _is_priced(data), self._recorded_model in (None, model))
                ]
            case "prompt", True if data.get("disposition") == "handled":
                return [Prompted("handled")]
            case "prompt", True if data.get("disposition") == "queued":
                return [Prompted("queued", ahead=max(self._steering - 1, 0))]
            case "prompt", True:
                return [Prompted("started")]
            case "prompt", False:
                # Pi's errors have no codes, so its words are all there is to go by.
                return [PromptRejected(diagnosis.rejection(error), "compaction is in progress" in error)]
        return []


def _model(holder: Record) -> str | None:
    """Returns a record's model as provider/id."""
    model = mapping(holder.get("model"))
    provider, name = string(model.get("provider")), string(model.get("id"))
    return f"{provider}/{name}" if name and provider != "unknown" else None


def _is_priced(holder: Record) -> bool:
    """A virtual model has no price of its own, and costs what the model that it routes to does."""
    model = mapping(holder.get("model"))
    cost = mapping(model.get("cost"))
    return model.get("api") == "pi-virtual" or any(number(cost.get(kind)) for kind in ("input", "output"))


def _provider_failed(record: Record) -> Event:
    status = int(number(record.get("status"))) or None
    headers = {name.lower(): string(value) for name, value in mapping(record.get("headers")).items()}
    error, retryable = string(record.get("error")), record.get("retryable") is True
    request = FailedRequest(error, retryable, status, headers, string(record.get("body")))
    return ProviderFailed(error, setback_of(request))


def _summarized(record: Record) -> Event:
    response = response_of(message := mapping(record.get("message")))
    kind, wanted, error = (string(record.get(key)) for key in ("kind", "wanted", "error"))
    text = response.text if response.stop == "done" else ""
    ticket = int(number(record.get("ticket")))
    return Summarized(kind, ticket, text, usage_of(message), _model(record), wanted, error or None)


def _event(kind: str, record: Record) -> Event | None:
    """Decodes a record that needs nothing of the records before it."""
    call_id, record_id = string(record.get("toolCallId")), string(record.get("id"))
    match kind:
        case "tool_execution_start":
            return ToolStarted(
                call_id, describe_call(string(record.get("toolName")), mapping(record.get("args")))
            )
        case "tool_execution_end":
            return ToolEnded(call_id)
        case "auto_retry_start":
            attempt, attempts, delay = (
                int(number(record.get(key))) for key in ("attempt", "maxAttempts", "delayMs")
            )
            return Retrying(
                attempt, attempts, delay / 1000, one_line(error_gist(string(record.get("errorMessage"))))
            )
        case "extension_ui_request" if record_id:
            return _ui_request(record_id, record)
        case "board_call" if record_id and record.get("name") == "ask":
            asked = mapping(record.get("arguments"))
            return DialogOpened(Dialog(record_id, "ask", string(asked.get("question")), _options(asked)))
        case "board_cancel" if record_id:
            return DialogClosed(record_id)
        case "agent_settled":
            return Settled(record.get("interrupted") is True)
        case "session_info_changed":
            return Renamed(string(record.get("name")) or None)
        case "model_select":
            return ModelChanged(_model(record), _is_priced(record))
        case "board_model_set":
            model, thinking, error = (string(record.get(key)) for key in ("model", "thinking", "error"))
            return ModelSet(model, thinking or None, one_line(error, 400) or None)
        case "board_provider_error":
            return _provider_failed(record)
        case "board_usage":
            entry = mapping(record.get("entry"))
            return Spent(usage_of(entry), model_of(entry))
        case "board_draft":
            return Drafted(string(record.get("text")))
        case "board_dialog":
            question = (
                f"Attach to answer: {string(record.get('title')) or 'an extension has opened a dialog'}"
            )
            return DialogOpened(Dialog("screen", "attach", question))
        case "board_summary":
            return _summarized(record)
        case "board_trust":
            return TrustKnown(record.get("trusted") is not False)
    return None


def _options(record: Record) -> tuple[str, ...]:
    return tuple(option for option in sequence(record.get("options")) if isinstance(option, str))


def _ui_request(request_id: str, record: Record) -> Event | None:
    """Decodes an extension's dialog, as Pi's RPC mode reports it."""
    parts = (string(record.get(key)) for key in ("title", "message", "prefill"))
    question = "\n".join(filter(None, parts))
    match method := record.get("method"):
        case "confirm":
            return DialogOpened(Dialog(request_id, method, question, ("Yes", "No")))
        case "select" | "input" | "editor":
            return DialogOpened(Dialog(request_id, method, question, _options(record)))
    return None
