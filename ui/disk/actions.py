"""The keys that show the use of the disk, clean it, and purge sessions."""

from collections.abc import Sequence
from functools import partial

from ...domain.rows.row import Row
from ..context.actions import on_board, on_sessions
from ..context.board import Board
from .freeing import ask_to_purge, clean


@on_board("disk", "K", "show what takes up the disk, and free it", is_harmless=True)
def open_disk(board: Board) -> None:
    from .view import DiskView

    DiskView(board).open()


@on_board("clean", "", "free the disk that can be freed with nothing lost")
def clean_disk(board: Board) -> None:
    board.requests.spawn(partial(clean, board))


@on_sessions("purge", "", "remove it for good, with its conversation and files", rank=225)
def purge_rows(board: Board, rows: Sequence[Row]) -> None:
    ask_to_purge(board, {row.id: row.name for row in rows})
