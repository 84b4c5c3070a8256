"""What all requests have in common."""

import re
from typing import Protocol

import attrs
from attrs import frozen

from ..frames import Askable, Json, Result


@frozen
class Request(Askable[Result]):
    """The base of every request."""

    def as_json(self) -> Json:
        # Not with cattrs, whose import would slow every verb.
        return attrs.asdict(self) | {"type": tag(type(self))}


class Ask(Protocol):
    """A function that sends a request, and returns its result or raises its `Refusal`."""

    async def __call__(self, request: Request[Result], /) -> Result: ...


def tag(kind: type) -> str:
    """Returns the `type` field of a request or command: "mark_done" for `MarkDone`."""
    return re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower()
