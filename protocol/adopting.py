"""The requests that put sessions from elsewhere on the board."""

from typing import TypedDict

from .request import Request
from .rows import RowJson


class AdoptableJson(TypedDict):
    """A Pi session that is not on the board."""

    file: str
    title: str
    cwd: str
    modified: float


class ImportJson(TypedDict):
    # The new rows' ids.
    imported: list[str]
    # For each row that was left out, its name and the reason.
    skipped: list[str]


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


class ListAdoptable(Request[list[AdoptableJson]], confined="reads"):
    pass


class Import(Request[ImportJson]):
    """Takes over the rows in a store of the Node extension pi-agent-board."""

    folder: str
    # As for `Adopt`.
    unconfined: bool = False
