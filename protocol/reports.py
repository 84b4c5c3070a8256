"""The requests for what has been spent, and what has happened."""

from typing import Literal, TypedDict

from .request import Request
from .rows import UsageJson


class SpendingJson(UsageJson):
    # A day, model, project or tag. None stands for what has no tag.
    key: str | None


class RecapJson(TypedDict):
    # How many sessions have come to each of the outcomes in domain/rows/recap.py.
    sessions: dict[str, int]
    seconds_limited: float
    cost: float


class Usage(Request[list[SpendingJson]], confined="reads"):
    """Answers with what has been spent since a time in seconds since the epoch, purged rows included."""

    by: Literal["day", "model", "project", "tag"] = "day"
    since: float = 0


class Recap(Request[RecapJson]):
    """Answers with what has happened since a time in seconds since the epoch."""

    since: float
