"""The parts of Pi's messages that both its event stream and its session files carry."""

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
    """Empty for a line that is torn, or no record at all."""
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
    return (
        [{"type": "text", "text": content}]
        if isinstance(content, str)
        else list(map(mapping, sequence(content)))
    )


def text_of(content: object) -> str:
    return "\n\n".join(text for block in blocks(content) if (text := string(block.get("text"))))


def usage_of(holder: Record) -> Usage:
    usage = mapping(holder.get("usage"))
    tokens = (int(number(usage.get(key))) for key in ("input", "output", "cacheRead", "cacheWrite"))
    return evolve(Usage(*tokens), cost=float(number(mapping(usage.get("cost")).get("total"))))


def response_of(message: Record) -> Response:
    stop: Any = _STOPS.get(string(message.get("stopReason")), "done")
    if stop == "done" and any(block.get("type") == "toolCall" for block in blocks(message.get("content"))):
        stop = "tools"
    usage = evolve(usage_of(message), turns=int(stop not in ("error", "aborted")))
    return Response(text_of(message.get("content")), stop, string(message.get("errorMessage")) or None, usage)
