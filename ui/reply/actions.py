"""Opens the views in which a reply is typed. They are imported late, for a quick start."""

from collections.abc import Sequence

from ...domain.rows.row import Row
from ...domain.session import why_not
from ..context.actions import on_session, on_sessions
from ..context.board import Board


@on_session("peek", "space", "peek: latest output, question and reply box", "peek", rank=60)
def peek(board: Board, row: Row) -> None:
    from .peek import Peek

    board.navigator.open(Peek(board, row))


@on_sessions("reply", "r", "reply", "reply", rank=90, why_not=why_not.reply)
def reply(board: Board, rows: Sequence[Row]) -> None:
    from .several import ReplyPrompt

    if board.sessions.marked is None:
        peek(board, rows[0])
    else:
        board.navigator.open(ReplyPrompt(board, [row for row in rows if not why_not.reply(row)]))
