"""The frames that carry requests to the supervisor, and their answers back."""

import json
from dataclasses import fields, is_dataclass
from typing import Any, TypedDict

from ... import __version__
from ...domain.errors import Code, Refusal
from ..request import Json, Request, Result, tag


class GreetingFrame(TypedDict):
    """What the supervisor says first on a connection."""

    protocol: int
    version: str
    pid: int
    warnings: list[str]


# This goes up whenever a client and a supervisor from either side of a change could not work together.
# pi/extension/supervisor.ts has it too.
PROTOCOL = 1
# Three of the largest images fit.
MAX_FRAME = 96 * 1024 * 1024
HANDSHAKE_SECONDS = 10


class Lost(Exception):
    """The connection broke. What was asked may or may not have been done."""


def encode(number: int, request: Request[Result]) -> str:
    """Returns the frame for a request. Its response will carry the same `number`."""
    frame = json.dumps({"id": number, "request": request}, default=_tagged_fields)
    if len(frame) > MAX_FRAME:
        raise Refusal("That is over 96 MiB as it is sent. Send fewer images, or less text.", Code.TOO_LARGE)
    return frame


def _tagged_fields(value: Any) -> Json:
    """Returns a request, or a record inside one, as an object. Importing cattrs would slow every verb."""
    names = [each.name for each in (fields(value) if is_dataclass(value) else value.__attrs_attrs__)]
    return {"type": tag(type(value))} | {name: getattr(value, name) for name in names}


def refusal_fields(refusal: Refusal) -> Json:
    """Returns the fields that carry a refusal in a response."""
    return {"error": str(refusal), "code": refusal.code, "details": refusal.details}


def refusal_from(body: Json) -> Refusal:
    """Rebuilds a refusal. A code that this version does not know, or none at all, becomes `REFUSED`."""
    code = next((known for known in Code if known == body.get("code")), Code.REFUSED)
    return Refusal(body["error"], code, **(body.get("details") or {}))


def result_of(response: Json) -> Any:
    """Returns the result in a response, or raises the refusal in it."""
    if "error" in response:
        raise refusal_from(response)
    return response["result"]


def check_protocol(greeting: GreetingFrame) -> None:
    """Refuses a supervisor that speaks another protocol, saying which side is to be replaced."""
    # A supervisor that names none is from before there were numbers.
    theirs, number = greeting["version"], greeting.get("protocol", 0)
    if number == PROTOCOL:
        return
    if number < PROTOCOL:
        raise Refusal(
            f"The supervisor ({theirs}) is older than this client ({__version__}). "
            "Run `agent-board supervisor restart`; sessions carry on.",
            Code.VERSION_MISMATCH,
        )
    raise Refusal(
        f"This client ({__version__}) is older than the supervisor ({theirs}). Upgrade or reopen it.",
        Code.VERSION_MISMATCH,
    )
