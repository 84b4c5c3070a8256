"""The requests that set a connection up: who the client is, what it is pushed, and what it has stored."""

from typing import Any

from attrs import frozen

from ...domain.environment import Environment
from .. import everyday
from ..frames import Json
from .base import Request


@frozen
class Hello(Request[None]):
    """Must be first on a connection. Sessions that the client dispatches run in this environment."""

    environment: Environment

    def as_json(self) -> Json:
        return everyday.hello(self.environment).as_json()


@frozen
class Watch(Request[None]):
    """Pushes these sessions, or all that are not deleted, now and whenever they change."""

    sessions: tuple[str, ...] | None = None
    archived: bool = False
    cards: bool = False
    # Also pushes what has been spent today.
    today: bool = False


@frozen
class Follow(Request[None]):
    """Pushes what this session is writing as it comes, in place of any other's. None ends that."""

    session: str | None


@frozen
class Remember(Request[None]):
    """Stores a value of the board's own, such as a draft. None forgets it."""

    key: str
    value: Any


@frozen
class Recall(Request[dict[str, object]]):
    """Answers with all that `Remember` has stored, by key."""
