"""The keys that open the list of machines, and move sessions between them."""

from collections.abc import Sequence
from functools import partial

import trio

from ...domain.errors import Refusal
from ...domain.machines import HERE
from ...domain.rows.row import Row
from ...protocol.machines import Move
from ..context.actions import on_board, on_sessions, some_of
from ..context.board import Board
from ..context.commands import named
from ..kit.dialogs import Pick, Picker
from .picks import machine_picks


@on_board("machines", "N", "list, add and look after other machines", is_harmless=True)
def open_machines(board: Board) -> None:
    from .view import MachinesView

    MachinesView(board).open()


@on_sessions("move", "O", "move it to another machine, or back here", rank=215, is_harmless=True)
def pick_destination(board: Board, rows: Sequence[Row]) -> None:
    def picks(typed: str) -> list[Pick]:
        places = machine_picks(board.machines.all, typed)
        return [pick for pick in places if any((row.machine or "") != pick.value for row in rows)]

    def take(machine: str) -> None:
        board.sessions.marked = None
        board.requests.spawn(partial(_move, board, rows, machine or HERE))

    async def fill() -> None:
        known = picks("")
        await board.machines.load()
        if not picks(""):
            picker.close()
            board.status.warn(f"There is no other machine yet. {board.key('machines')} adds one.")
        elif picks("") != known:
            picker.search()

    picker = Picker(board.navigator, f"Move {named(rows)} to", picks, take)
    board.navigator.open(picker)
    board.requests.spawn(fill)


async def _move(board: Board, rows: Sequence[Row], to: str) -> None:
    """Moves them side by side, so that one on a frozen machine holds up no other."""
    where = to if to == HERE else f"to {to}"
    moved: list[Row] = []
    refusals: list[str] = []

    async def move(row: Row) -> None:
        try:
            await board.requests.ask(Move(row.id, to))
            moved.append(row)
        except Refusal as refusal:
            refusals.append(str(refusal))

    board.status.say(f"Moving {named(rows)} {where}…")
    board.requests.redraw()
    async with trio.open_nursery() as nursery:
        for row in rows:
            nursery.start_soon(move, row)
    done = f"Moved {named(moved)} {where}. " if moved else ""
    if refusals:
        raise Refusal(done + some_of(list(dict.fromkeys(refusals))))
    board.status.say(done.strip())
