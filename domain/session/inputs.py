"""How an input to a session is declared: beside its handler, with when its result must be on disk.

An input is a person's command (commands.py), or an `Event`, which is anything else that happens to a session.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple, TypeVar

from .commands import Command
from .transition import Transition


class Event:
    """Something that has happened to a session. Each kind is defined above the function that handles it."""

    __slots__ = ()
    # A run that it begins is one that a person asked for, as is any that a command begins.
    is_persons_wish: ClassVar[bool] = False


Input = Command | Event


class Stored(Enum):
    """When the session must be on disk after an input. One that has just settled always is, at once."""

    # Its sender is told that it was done only once it is on disk. If it can't be stored, it is undone.
    OR_REFUSED = auto()
    # It holds whatever the store says, and a later supervisor could not find it out again.
    UNTIL_IT_WORKS = auto()
    # With the next write. A later supervisor finds it out again, if it needs to.
    SOON = auto()
    # The session file or the job's output file has it, or it is of no use to a later supervisor.
    NEVER = auto()


class Handling(NamedTuple):
    handler: Callable[[Transition, Any], None]
    stored: Stored


HANDLING: dict[type, Handling] = {}

_Handler = TypeVar("_Handler", bound=Callable[[Transition, Any], None])


def handles(stored: Stored) -> Callable[[_Handler], _Handler]:
    """Makes a function the handler of the input that its second parameter is annotated with."""

    def register(handler: _Handler) -> _Handler:
        _transition, kind, _result = handler.__annotations__.values()
        HANDLING[kind] = Handling(handler, stored)
        return handler

    return register
