"""The keys that give sessions a simple command, such as stop or pin, and the key that undoes one."""

from collections.abc import Sequence

from ...domain.rows.badges import is_queued
from ...domain.rows.groups import is_ready
from ...domain.rows.row import Row
from ...domain.session import commands, why_not
from ...domain.session.state import State
from ..context.actions import on_board, on_session, on_sessions
from ..context.board import Board
from ..context.commands import Opposite
from ..context.session_names import quoted
from ..kit.dialogs import Prompt


def _is_worth_resuming(row: Row) -> bool:
    return row.retry_at is not None or not row.mid_run


@on_sessions(
    "resume",
    "R",
    "resume a stopped, failed or limited session",
    "resume",
    rank=10,
    why_not=why_not.resume,
    is_useful=_is_worth_resuming,
)
def resume(board: Board, rows: Sequence[Row]) -> None:
    """Resumes those that have anything to resume."""
    resumable = [row for row in rows if _is_worth_resuming(row) and not why_not.resume(row)]
    board.commands.apply(resumable or rows, commands.Resume(), lambda who: f"Resumed {who}.")


@on_sessions(
    "stop",
    "ctrl+s",
    "stop",
    "stop",
    rank=80,
    is_useful=lambda row: row.mid_run or is_queued(row) or bool(row.background),
)
def stop(board: Board, rows: Sequence[Row]) -> None:
    board.commands.stop(rows)


def _is_open(row: Row) -> bool:
    return row.state is not State.COMPLETED or is_ready(row)


@on_sessions("done", "d", "mark done", "done", rank=100, why_not=why_not.done, is_useful=_is_open)
def mark_done(board: Board, rows: Sequence[Row]) -> None:
    reopen = Opposite(commands.Reopen(), lambda who: f"Undid marking {who} done.")
    if still_open := list(filter(_is_open, rows)):
        board.commands.apply_undoably(
            still_open, commands.MarkDone(), lambda who: f"Marked {who} done.", reopen
        )
    else:
        board.commands.apply(rows, commands.MarkDone(), lambda who: f"Done already: {who}.")
    board.sessions.marked = None


@on_session("rename", "ctrl+r", "rename", rank=190, is_harmless=True)
def rename(board: Board, row: Row) -> None:
    async def send(name: str) -> None:
        opposite = Opposite(
            commands.Rename(row.name), lambda who: f"Undid the rename. {quoted(name)} is {who} again."
        )
        await board.commands.record([row], commands.Rename(name), lambda who: f"Renamed {who}.", opposite)()

    board.navigator.open(Prompt(board.navigator, board.requests.spawn, "Rename", send, row.name))


@on_session("pin", "ctrl+t", "pin or unpin", rank=200)
def toggle_pin(board: Board, row: Row) -> None:
    did, doing = ("Unpinned", "unpinning") if row.pinned else ("Pinned", "pinning")
    opposite = Opposite(commands.Pin(row.pinned), lambda who: f"Undid {doing} {who}.")
    board.commands.apply_undoably([row], commands.Pin(not row.pinned), lambda who: f"{did} {who}.", opposite)


@on_board("mark_all_read", "a", "mark all that are listed as read")
def mark_all_read(board: Board) -> None:
    if unread := [row for row in board.sessions.visible() if row.unread]:
        board.commands.apply(unread, commands.MarkRead(), lambda who: f"Marked {who} as read.")
    else:
        board.status.say("Nothing that is listed is unread.")


@on_board("undo", "u", "undo the last done, delete, pin, rename or discard")
def undo(board: Board) -> None:
    async def undo_and_report() -> None:
        board.status.say(await board.undo.undo())

    board.requests.spawn(undo_and_report)
