"""Turns the JSON of a request into its class, or refuses it. Only the supervisor needs this."""

from typing import Any, get_args

from ..domain.codec import explain, strict_converter
from ..domain.errors import Code, Refusal
from ..domain.session.commands import Command
from ..domain.team.record import TeamRequest
from .frames import Json
from .messages.base import tag
from .messages.catalogue import AnyRequest

_converter = strict_converter(exact_scalars=True)


def _choose_by_type_field(union: Any) -> None:
    """Has a union's JSON read as the member that its `type` field names.

    cattrs has a strategy for this, but that compiles a reader for every member at once, which would add a
    tenth to the supervisor's start.
    """
    members = {tag(member): member for member in get_args(union)}
    _converter.register_structure_hook(
        union, lambda body, _: _converter.structure(body, members[body["type"]])
    )


_choose_by_type_field(Command)
_choose_by_type_field(AnyRequest)


def request_from(body: Any) -> AnyRequest:
    try:
        request: AnyRequest = _converter.structure(body, AnyRequest)  # type: ignore[arg-type]
    except Exception as error:
        raise Refusal(f"Malformed request: {explain(error)}. See docs/protocol.md.", Code.MALFORMED) from None
    return request


def team_request_from(body: Json) -> TeamRequest:
    try:
        return _converter.structure(body, TeamRequest)
    except Exception as error:
        raise Refusal(f"These arguments are wrong: {explain(error)}.", Code.MALFORMED) from None
