"""Asks before a plan goes on without one of its tasks."""

from ...protocol.plans import SkipTask
from ..context.board import Board
from ..kit.dialogs import confirm


def offer_to_skip(board: Board, plan_id: str, task: str) -> None:
    async def skip() -> None:
        await board.requests.ask(SkipTask(plan_id, task))
        board.status.say(f"The plan goes on without {task}.")

    text = (
        "The tasks that follow it start without its work. If it has begun, it is stopped and keeps that work."
    )
    confirm(board.navigator, f"Skip {task}?", text, "Skip it", lambda: board.requests.spawn(skip))
