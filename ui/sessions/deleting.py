"""Deleting sessions. A delete only archives, so nothing is lost by it."""

from collections.abc import Sequence
from functools import partial

from ...domain.rows.row import Row
from ...domain.session import commands
from ..context.actions import on_board, on_sessions
from ..context.board import Board
from ..context.commands import Opposite, named
from ..kit.dialogs import confirm


@on_sessions("delete", "ctrl+x", "delete; on one running session, stop", "delete", rank=220)
def stop_or_delete(board: Board, rows: Sequence[Row]) -> None:
    """Stops the selected session if it is running. Otherwise asks to delete it, or the marked ones."""
    if board.sessions.marked is None and rows[0].mid_run:
        board.commands.apply(
            rows, commands.Stop(), lambda who: f"Stopped {who}. The same key again deletes it."
        )
    else:
        _ask_to_delete(board, rows, "delete")


@on_board("delete_group", "X", "delete the group's inactive rows", is_harmless=True)
def delete_group(board: Board) -> None:
    """Asks to delete the sessions of the selected group that are not running."""
    cursor = board.sessions.cursor
    group = board.sessions.visible(cursor.group) if cursor else []
    inactive = [row for row in group if not row.mid_run]
    if inactive:
        _ask_to_delete(board, inactive, "delete_group")
    else:
        board.status.say("This group has no inactive rows.")


def _ask_to_delete(board: Board, rows: Sequence[Row], action: str) -> None:
    """Asks for confirmation, which the key of `action` gives too if it is pressed again."""
    running = sum(row.mid_run for row in rows)
    text = f"{running} of them will be stopped first. " if running else ""
    text += "The conversation and any worktree are kept, and the delete can be undone."
    confirm(
        board.navigator,
        f"Delete {named(rows)}?",
        text,
        "Delete",
        partial(_delete, board, rows),
        also_confirms=lambda key: board.keymap.action("list", key) == action,
    )


def _delete(board: Board, rows: Sequence[Row]) -> None:
    board.sessions.marked = None
    restore = Opposite(commands.Restore(), lambda who: f"Undid the delete. Restored {who}.")
    board.commands.apply_undoably(rows, commands.Archive(), lambda who: f"Deleted {who}.", restore)
