"""Opens a team's cards. The view is imported late, for a quick start."""

from ..context.actions import on_board
from ..context.board import Board
from ..start.defaults import TaskDefaults


@on_board("cards", "c", "this repository's cards", is_harmless=True)
def open_cards(board: Board) -> None:
    from .view import CardsView

    view = CardsView(board)
    view.start_at(board.sessions.selected, board.part(TaskDefaults).choices.directory)
    board.navigator.open(view)
