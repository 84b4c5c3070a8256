"""Opens a session's runs or its rivals, and forks it. The views are imported late, for a quick start."""

from functools import partial

from ...domain.rows.row import Row
from ...domain.session import why_not
from ...protocol.request import new_id
from ...protocol.starting import Fork
from ..context.actions import on_session
from ..context.board import Board
from ..context.commands import named


@on_session(
    "attempts",
    "C",
    "compare it with its rivals, and pick one",
    "compare",
    rank=20,
    is_useful=lambda row: row.attempt is not None,
)
def open_attempts(board: Board, row: Row) -> None:
    from .attempts import AttemptsView

    if row.attempt:
        board.navigator.open(AttemptsView(board, row))
    else:
        board.status.say("It has no rivals. Choose several models in the Start dialog to get some.")


@on_session("history", "H", "its runs: what each did, and going back to one", "history", rank=130)
def open_history(board: Board, row: Row) -> None:
    from .runs import HistoryView

    board.navigator.open(HistoryView(board, row, fork=partial(fork, board)))


@on_session("fork", "F", "fork it, with its work so far", rank=210, why_not=why_not.fork)
def fork(board: Board, row: Row, at: int | None = None) -> None:
    async def send() -> None:
        forked = await board.requests.ask(Fork(row.id, new_id(), at=at))
        board.sessions.select(forked["id"])
        point = f" as it was after run {at}" if at else ""
        board.status.say(f"Forked {named([row])}{point}. Reply to take it another way.")

    board.requests.spawn(send)
