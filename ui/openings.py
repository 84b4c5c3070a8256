"""What a verb can have the board do as soon as it has opened."""

from typing import Literal

from attrs import frozen

from ..domain.rows.row import Row


@frozen
class AttachAndQuit:
    """Attaches to a session, and closes the board on the way back."""

    row: Row
    # This says what to do if the session is in the middle of a step.
    how: Literal["ask", "interrupt", "after_step"]


@frozen
class PickSessionToAdopt:
    """Lists Pi's recent sessions, for the user to put one on the board."""


@frozen
class ShowChildren:
    """Narrows the list to the sessions that a conversation in the user's own Pi has delegated to."""

    ids: frozenset[str]


Opening = AttachAndQuit | PickSessionToAdopt | ShowChildren
