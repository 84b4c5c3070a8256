"""Converts between the domain's values and their JSON. It imports cattrs, so the verbs load it late."""

from typing import Any

from ..domain.codec import strict_converter
from ..domain.rows.badges import badges_of
from ..domain.rows.row import Row
from ..domain.rows.stream import LiveOutput
from .request import Json
from .rows import RowJson

_converter = strict_converter()


def row_from(body: RowJson) -> Row:
    return _converter.structure(body, Row)


def row_json(row: Row) -> RowJson:
    body: RowJson = _converter.unstructure(row)
    body["badges"] = [badge.text for badge in badges_of(row)]
    return body


def live_from(body: Json) -> LiveOutput:
    return _converter.structure(body, LiveOutput)


def to_json(value: object) -> Any:
    return _converter.unstructure(value)
