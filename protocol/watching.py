"""The requests that open a connection and look at sessions. The quickest verbs import no others."""

from typing import TypedDict

from ..domain.environment import Environment
from .request import Request
from .rows import RowJson


class SearchHitJson(RowJson):
    excerpt: str


class RowsFrame(TypedDict):
    """What is pushed to a client that watches: the sessions that changed, and the ids of purged ones."""

    rows: list[RowJson]
    removed: list[str]
    # Every session that was asked for has been sent at least once.
    complete: bool


class Hello(Request[None], confined="reads"):
    """Must be first on a connection. Sessions that the client dispatches run in this environment."""

    environment: Environment


class Watch(Request[None], confined="reads", reach="hub"):
    """Pushes these sessions, or all that are not deleted, now and whenever they change."""

    sessions: tuple[str, ...] | None = None
    archived: bool = False
    cards: bool = False
    # Also pushes what has been spent today.
    today: bool = False


class Follow(Request[None], confined="reads", in_passing=True, reach="hub"):
    """Pushes what this session is writing as it comes, in place of any other's. None ends that."""

    session: str | None


class Show(Request[RowJson], confined="reads", reach="hub"):
    session: str


class Search(Request[list[SearchHitJson]], confined="reads"):
    text: str
