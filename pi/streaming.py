"""Gathers what Pi streams, for the row's latest text and for a live transcript."""

import time

from ..domain.rows.stream import LiveOutput, LiveTool, Thought
from .messages import Record, mapping, string, text_of

# Only this many characters at the end of a running tool's output are kept.
_OUTPUT_KEPT = 4000


def observe(live: LiveOutput, kind: str, record: Record, description: str = "") -> None:
    """Updates `live` with one of Pi's events. `description` is that of a tool call which is starting."""
    match kind:
        case "message_update":
            _delta(live, mapping(record.get("assistantMessageEvent")))
        case "tool_execution_start":
            parent = string(record.get("parentToolCallId")) or None
            live.tools.append(LiveTool(string(record.get("toolCallId")), description, time.time(), parent))
        case "tool_execution_update" | "tool_execution_end":
            for tool in live.tools:
                if tool.id == record.get("toolCallId"):
                    result = mapping(record.get("partialResult") or record.get("result"))
                    tool.output = text_of(result.get("content"))[-_OUTPUT_KEPT:] or tool.output
                    if kind == "tool_execution_end":
                        tool.failed, tool.ended = bool(record.get("isError")), time.time()
        case "turn_end":
            live.tools = []


def responded(live: LiveOutput) -> None:
    """Clears the streamed text, now that the whole response is in the session file."""
    _end_thought(live)
    live.responding, live.text = False, ""


def _delta(live: LiveOutput, update: Record) -> None:
    """Adds a piece of a response's text or thinking."""
    if not live.responding:
        live.responding, live.thought = True, None
    kind = string(update.get("type"))
    if kind == "thinking_delta":
        live.thought = live.thought or Thought("", time.time())
        live.thought.text += string(update.get("delta"))
    elif kind == "text_delta":
        live.text += string(update.get("delta"))
    if kind.startswith(("text", "toolcall")):
        _end_thought(live)


def _end_thought(live: LiveOutput) -> None:
    if live.thought and live.thought.ended is None:
        live.thought.ended = time.time()
