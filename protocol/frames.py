"""The frames that carry requests to the supervisor, and their answers back."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .. import __version__
from ..domain.errors import Code, Refusal

if TYPE_CHECKING:
    from .results import GreetingFrame

# A 4 MiB prompt of control characters grows sixfold in JSON.
MAX_FRAME = 32 * 1024 * 1024
HANDSHAKE_SECONDS = 10

Json = dict[str, Any]
Result = TypeVar("Result")


class Askable(ABC, Generic[Result]):
    """Something to ask of the supervisor. `Result` is what that answers, unless it refuses."""

    __slots__ = ()

    @abstractmethod
    def as_json(self) -> Json: ...


class Lost(Exception):
    """The connection broke. What was asked may or may not have been done."""


def new_id() -> str:
    """Returns eight random hexadecimal digits, for a session's id or a request's key."""
    return os.urandom(4).hex()


def with_new_ids(values: Iterable[str]) -> dict[str, str]:
    """Returns the values in their order, each under a new id of its own."""
    by_id: dict[str, str] = {}
    for value in values:
        while (key := new_id()) in by_id:
            pass
        by_id[key] = value
    return by_id


def encode(number: int, request: Askable[Result]) -> str:
    """Returns the frame for a request. Its response will carry the same `number`."""
    return json.dumps({"id": number, "request": request.as_json()})


def refusal_fields(refusal: Refusal) -> Json:
    """Returns the fields that carry a refusal in a response."""
    return {"error": str(refusal), "code": refusal.code, "details": refusal.details}


def refusal_from(fields: Json) -> Refusal:
    """Rebuilds a refusal. A code that this version does not know, or none at all, becomes `REFUSED`."""
    code = next((known for known in Code if known == fields.get("code")), Code.REFUSED)
    return Refusal(fields["error"], code, **(fields.get("details") or {}))


def result_of(response: Json) -> Any:
    """Returns the result in a response, or raises the refusal in it."""
    if "error" in response:
        raise refusal_from(response)
    return response["result"]


def check_version(greeting: "GreetingFrame") -> None:
    """Refuses a supervisor of another version, saying which side is to be replaced."""
    theirs = greeting["version"]
    if theirs == __version__:
        return
    if [*map(int, re.findall(r"\d+", theirs))] < [*map(int, re.findall(r"\d+", __version__))]:
        raise Refusal(
            f"The supervisor ({theirs}) is older than this client ({__version__}). "
            "Run `agent-board supervisor restart`; sessions carry on.",
            Code.VERSION_MISMATCH,
        )
    raise Refusal(
        f"This client ({__version__}) is older than the supervisor ({theirs}). Upgrade or reopen it.",
        Code.VERSION_MISMATCH,
    )
