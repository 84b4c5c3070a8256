"""The base of every request. Deriving a class from it declares the request, with its policy."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar, dataclass_transform

Json = dict[str, Any]
Result = TypeVar("Result")
# What a confined session may do with a request. `acts` is as that session, and what it starts is confined.
Confined = Literal["never", "reads", "acts"]
# What becomes of a request about a session on another machine. It is sent `there`; or the session is brought
# `home` for it, as it needs the user's repository or logins; or the `hub` answers from what it knows.
# A `link` request is one that only a hub makes, of its machines.
Reach = Literal["there", "home", "hub", "link"]


@dataclass_transform(frozen_default=True)
class Request(Generic[Result]):
    """Something to ask of the supervisor. `Result` is what that answers, unless it refuses."""

    confined: ClassVar[Confined]
    # The board asks it by itself, so it is no reason to start a supervisor that was stopped.
    in_passing: ClassVar[bool]
    reach: ClassVar[Reach]

    def __init_subclass__(
        cls, *, confined: Confined = "never", in_passing: bool = False, reach: Reach = "there"
    ) -> None:
        cls.confined, cls.in_passing, cls.reach = confined, in_passing, reach
        dataclass(frozen=True)(cls)


class Ask(Protocol):
    """A function that sends a request, and returns its result or raises its `Refusal`."""

    async def __call__(self, request: Request[Result], /) -> Result: ...


def tag(kind: type) -> str:
    """Returns the `type` field of a request or command: "mark_done" for `MarkDone`."""
    return re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower()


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
