"""Reads the JSON that Pi writes, both in its event stream and in its session files.

Nothing in it is trusted to have the right shape. `mapping`, `sequence`, `string` and `number` each return
their argument if it is of that kind, and an empty value if not.
"""

import json
import math
from typing import Any, Literal

from attrs import evolve

from ..domain.session.parts.conversation import Response
from ..domain.session.parts.usage import Usage

Record = dict[str, Any]

_STOPS: dict[str, Literal["tools", "error", "cut_off", "aborted"]] = {
    "toolUse": "tools",
    "error": "error",
    "length": "cut_off",
    "aborted": "aborted",
}


def parse(line: bytes) -> Record:
    """Returns the record on a line, or an empty one if the line is torn or is no JSON object."""
    try:
        return mapping(json.loads(line.decode(errors="replace")))
    except (ValueError, RecursionError):
        return {}


def encode(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def mapping(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def number(value: object) -> float:
    return value if isinstance(value, int | float) and 0 <= value < math.inf else 0


def blocks(content: object) -> list[Record]:
    """Returns a message's content as a list of blocks. Pi may also give it as a plain string."""
    return (
        [{"type": "text", "text": content}]
        if isinstance(content, str)
        else list(map(mapping, sequence(content)))
    )


def text_of(content: object) -> str:
    return "\n\n".join(text for block in blocks(content) if (text := string(block.get("text"))))


def usage_of(holder: Record) -> Usage:
    """Returns the tokens and cost in a record's `usage` field."""
    usage = mapping(holder.get("usage"))
    tokens = (int(number(usage.get(key))) for key in ("input", "output", "cacheRead", "cacheWrite"))
    return evolve(Usage(*tokens), cost=float(number(mapping(usage.get("cost")).get("total"))))


def model_of(holder: Record) -> str | None:
    """Returns the model that a message or an entry of usage names, as provider/id."""
    provider, name = string(holder.get("provider")), string(holder.get("model"))
    return f"{provider}/{name}" if provider and name else None


def response_of(message: Record) -> Response:
    """Returns an assistant message's text, usage and reason for stopping."""
    stop: Any = _STOPS.get(string(message.get("stopReason")), "done")
    if stop == "done" and any(block.get("type") == "toolCall" for block in blocks(message.get("content"))):
        stop = "tools"
    usage = evolve(usage_of(message), turns=int(stop not in ("error", "aborted")))
    error = string(message.get("errorMessage")) or None
    return Response(text_of(message.get("content")), stop, error, usage, model_of(message))
