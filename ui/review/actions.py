"""Opens a review. Its view is imported late, for a quick start."""

from typing import TYPE_CHECKING

from ...domain.rows.badges import is_queued
from ...domain.rows.groups import is_ready
from ...domain.rows.row import Row
from ...domain.session import why_not
from ...protocol.request import new_id
from ...protocol.review import AskForReview
from ..context.actions import on_board, on_session
from ..context.board import Board
from ..context.commands import named
from ..landing.merging import has_changes

if TYPE_CHECKING:
    from .round import ReviewRound


@on_board(
    "review",
    "V",
    "review the work that is ready, one session after another",
    "review",
    rank=30,
    is_useful=lambda row: is_ready(row) and not is_queued(row),
    is_harmless=True,
)
def begin_round(board: Board) -> None:
    if not _new_round(board).begin():
        board.status.say("Nothing is ready for review.")


@on_session("diff", "D", "diff of all its changes", "diff", rank=40, is_useful=has_changes, is_harmless=True)
def open_diff(board: Board, row: Row) -> None:
    """From the list, the review of a session that is ready goes on to the others that are."""
    is_round = board.navigator.top.context == "list" and is_ready(row)
    open_review(board, row, review_round=_new_round(board) if is_round else None)


@on_session(
    "ask_for_review",
    "",
    "have another agent review its work",
    rank=45,
    why_not=why_not.review,
    is_useful=has_changes,
)
def ask_for_review(board: Board, row: Row) -> None:
    async def ask() -> None:
        await board.requests.ask(AskForReview(row.id, new_id()))
        board.status.say(f"{named([row])} is being reviewed.")

    board.requests.spawn(ask)


def open_review(
    board: Board, row: Row, run: int | None = None, review_round: "ReviewRound | None" = None
) -> None:
    """With `run`, it is of what that run alone did."""
    from .view import ReviewView
    from .work import Subject

    board.navigator.open(ReviewView(board, Subject(row, run), review_round))


def _new_round(board: Board) -> "ReviewRound":
    from .round import ReviewRound

    return ReviewRound(
        board.sessions, lambda subject, going_on: open_review(board, subject.row, None, going_on)
    )
