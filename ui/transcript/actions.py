"""Opens a session's transcript, or a shell job's output. The views are imported late, for a quick start."""

from collections.abc import Callable

from ...domain.rows.row import Row
from ..context.actions import on_session
from ..context.board import Board
from ..kit.navigation import View


@on_session("transcript", "v", "live transcript", "transcript", rank=120)
def open_transcript(board: Board, row: Row, on_return: Callable[[], None] | None = None) -> None:
    from .pi_theme import ThemeFollower

    board.navigator.open(transcript_of(board, row), on_return)
    if not row.command:
        board.part(ThemeFollower).follow(row.project)


def transcript_of(board: Board, row: Row) -> View:
    from .job_output import JobOutputView
    from .pi_theme import ThemeFollower
    from .view import TranscriptView

    board.mark_read(row)
    if row.command:
        return JobOutputView(board, row)
    board.part(ThemeFollower).use_last_known()
    return TranscriptView(board, row)
