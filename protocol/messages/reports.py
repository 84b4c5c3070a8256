"""The requests for what has been spent, and what has happened."""

from typing import Literal

from attrs import frozen

from ..results import (
    RecapJson,
    SpendingJson,
)
from .base import Request


@frozen
class Usage(Request[list[SpendingJson]]):
    """Answers with what has been spent since a time in seconds since the epoch, purged rows included."""

    by: Literal["day", "model", "project", "tag"] = "day"
    since: float = 0


@frozen
class Recap(Request[RecapJson]):
    """Answers with what has happened since a time in seconds since the epoch."""

    since: float
