"""How an action of the list is declared: by one decorator on its function, with its keys and its rules.

The footer, the menu, the help and `[keys]` all follow from that.
"""

from collections.abc import Callable, Sequence
from typing import TypedDict, TypeVar, Unpack

from attrs import frozen

from ...domain.rows.row import Row
from ...domain.session.why_not import Obstacle
from .board import Board
from .commands import named
from .keymap import Binding

# A message about a selection gives the reasons of this many of its sessions.
_REASONS_GIVEN = 3


@frozen(kw_only=True)
class ListAction(Binding):
    # It is given the marked sessions, or else the selected one.
    run: Callable[[Board, Sequence[Row]], None]
    # Why it can't be done to a session. The key then says so, if that holds for all that it is aimed at.
    why_not: Callable[[Row], Obstacle | None] = lambda _: None
    # Whether there is any point in it for a session. None for an action that is not about sessions.
    is_useful: Callable[[Row], bool] | None = None
    # Where it is offered among the others. The lowest comes first.
    rank: int = 500

    def is_offered(self, rows: Sequence[Row]) -> bool:
        is_useful = self.is_useful
        return is_useful is None or any(is_useful(row) and not self.why_not(row) for row in rows)

    def start(self, board: Board, rows: Sequence[Row]) -> None:
        obstacles = [(row, obstacle) for row in rows if (obstacle := self.why_not(row))]
        if not rows or len(obstacles) < len(rows):
            self.run(board, rows)
        elif len(rows) == 1:
            board.status.warn(str(obstacles[0][1].refusal(rows[0])))
        else:
            board.status.warn(some_of([f"{named([row])} {obstacle.cause}." for row, obstacle in obstacles]))


def some_of(reasons: Sequence[str]) -> str:
    further = len(reasons) - _REASONS_GIVEN
    return " ".join(reasons[:_REASONS_GIVEN]) + (f" The same goes for {further} more." if further > 0 else "")


class Rules(TypedDict, total=False):
    """The fields of `ListAction` that a declaration may give."""

    why_not: Callable[[Row], Obstacle | None]
    is_useful: Callable[[Row], bool] | None
    rank: int
    is_harmless: bool


LIST_ACTIONS: list[ListAction] = []

_OnBoard = TypeVar("_OnBoard", bound=Callable[[Board], None])
_OnOne = TypeVar("_OnOne", bound=Callable[[Board, Row], None])
_OnSeveral = TypeVar("_OnSeveral", bound=Callable[[Board, Sequence[Row]], None])


def always(_: Row) -> bool:
    return True


def on_board(
    name: str, keys: str, help: str, hint: str | None = None, **rules: Unpack[Rules]
) -> Callable[[_OnBoard], _OnBoard]:
    """Declares an action that needs no session. With a `hint`, the footer has that word for it."""

    def declare(function: _OnBoard) -> _OnBoard:
        _add(name, keys, ("list",), help, hint, lambda board, _: function(board), rules)
        return function

    return declare


def on_session(
    name: str, keys: str, help: str, hint: str | None = None, **rules: Unpack[Rules]
) -> Callable[[_OnOne], _OnOne]:
    """Declares an action on the selected session."""

    def declare(function: _OnOne) -> _OnOne:
        def run(board: Board, rows: Sequence[Row]) -> None:
            if rows:
                function(board, rows[0])

        _add(name, keys, ("list",), help, hint, run, {"is_useful": always, **rules})
        return function

    return declare


def on_sessions(
    name: str, keys: str, help: str, hint: str | None = None, **rules: Unpack[Rules]
) -> Callable[[_OnSeveral], _OnSeveral]:
    """Declares an action on the marked sessions, or else the selected one."""

    def declare(function: _OnSeveral) -> _OnSeveral:
        def run(board: Board, rows: Sequence[Row]) -> None:
            if rows:
                function(board, rows)
            else:
                board.status.warn("No session is selected.")

        _add(name, keys, ("list", "select"), help, hint, run, {"is_useful": always, **rules})
        return function

    return declare


def _add(
    name: str,
    keys: str,
    contexts: tuple[str, ...],
    help: str,
    hint: str | None,
    run: Callable[[Board, Sequence[Row]], None],
    rules: Rules,
) -> None:
    LIST_ACTIONS.append(ListAction(name, tuple(keys.split()), contexts, help, hint, run=run, **rules))


def is_offered(binding: Binding, rows: Sequence[Row]) -> bool:
    """Says whether the footer and the menu have a key of the list, for these sessions."""
    return not isinstance(binding, ListAction) or binding.is_offered(rows)
