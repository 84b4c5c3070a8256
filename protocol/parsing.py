"""Turns the JSON of a request into its class, or refuses it.

Only the supervisor needs this. It is apart from wire.py because building its converter is slow.
"""

from typing import Any

from cattrs.strategies import configure_tagged_union

from ..domain.codec import explain, strict_converter
from ..domain.errors import Code, Refusal
from ..domain.session.commands import Command
from ..domain.team.record import TeamRequest
from .messages import AnyRequest, Json, tag

_converter = strict_converter(exact_scalars=True)
for _union in (Command, AnyRequest):
    configure_tagged_union(_union, _converter, tag_name="type", tag_generator=tag)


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
