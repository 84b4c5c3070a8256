"""Typed values from and to the JSON on the socket."""

from typing import Any

from ..domain.codec import strict_converter
from ..domain.rows.row import Row
from ..domain.rows.stream import Live
from .messages import Json

_converter = strict_converter()


def row_from(body: Json) -> Row:
    return _converter.structure(body, Row)


def live_from(body: Json) -> Live:
    return _converter.structure(body, Live)


def to_json(value: object) -> Any:
    return _converter.unstructure(value)
