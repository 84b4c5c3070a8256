"""Opens a plan's page, and skips one of its tasks. The page is imported late, for a quick start."""

from ...domain.rows.badges import is_merged
from ...domain.rows.row import Row
from ...domain.session.why_not import Obstacle
from ..context.actions import on_session
from ..context.board import Board
from .skipping import offer_to_skip


def _why_no_page(row: Row) -> Obstacle | None:
    return None if row.plan else Obstacle("is no plan", "Choose “plan” as the Kind in the Start dialog.")


@on_session(
    "plan", "", "read the plan, to edit or approve it", rank=21, why_not=_why_no_page, is_harmless=True
)
def open_plan(board: Board, row: Row) -> None:
    from .page import PlanPage

    board.navigator.open(PlanPage(board, row))


def _why_no_skip(row: Row) -> Obstacle | None:
    return None if row.task and not is_merged(row) else Obstacle("is no task that a plan waits for", "")


@on_session("skip_task", "", "have its plan go on without it", rank=22, why_not=_why_no_skip)
def skip_task(board: Board, row: Row) -> None:
    if row.parent and row.task:
        offer_to_skip(board, row.parent, row.task)
