"""The requests that put sessions from elsewhere on the board."""

from attrs import frozen

from ..results import (
    AdoptableJson,
    ImportJson,
    RowJson,
)
from .base import Request


@frozen
class Adopt(Request[RowJson]):
    """Puts an existing Pi session file on the board, as a row with this `id`."""

    id: str
    file: str
    name: str | None = None
    prompt: str | None = None
    # Its run was stopped between steps, and should go on.
    carry_on: bool = False
    # It goes on in place, so it can't be confined. This accepts that, whatever the settings say.
    unconfined: bool = False


@frozen
class ListAdoptable(Request[list[AdoptableJson]]):
    pass


@frozen
class Import(Request[ImportJson]):
    """Takes over the rows in a store of the Node extension pi-agent-board."""

    folder: str
    # As for `Adopt`.
    unconfined: bool = False
