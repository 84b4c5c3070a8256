"""Turns JSON into a request or a part of one, or refuses it. Only the supervisor needs this."""

from typing import Any, TypeVar, get_args

from ..domain.codec import explain, strict_converter
from ..domain.errors import Code, Refusal
from ..domain.session.commands import Command
from .request import tag

T = TypeVar("T")

_converter = strict_converter(exact_scalars=True)
# cattrs has a strategy for this, but that compiles a reader for every member at once.
_COMMANDS = {tag(member): member for member in get_args(Command)}
_converter.register_structure_hook(
    Command, lambda body, _: _converter.structure(body, _COMMANDS[body["type"]])
)


def parsed(body: Any, kind: type[T]) -> T:
    try:
        return _converter.structure(body, kind)
    except Exception as error:
        raise malformed(explain(error)) from None


def malformed(cause: str) -> Refusal:
    return Refusal(f"Malformed request: {cause}. See docs/reference/protocol.md.", Code.MALFORMED)
