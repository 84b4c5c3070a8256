"""Deleting sessions. A delete only archives, so nothing is lost by it."""

from collections.abc import Sequence
from functools import partial

from ...domain.rows.row import Row
from ...domain.session import commands
from ..context.commands import Opposite, SessionCommands, named
from ..context.session_list import SessionList
from ..keys import Keymap
from ..kit.dialogs import confirm
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine


class Deleter:
    def __init__(
        self,
        session_commands: SessionCommands,
        status: StatusLine,
        navigator: Navigator,
        sessions: SessionList,
        keymap: Keymap,
    ) -> None:
        self._commands = session_commands
        self._status = status
        self._navigator = navigator
        self._sessions = sessions
        self._keymap = keymap

    def stop_or_delete(self) -> None:
        """Stops the selected session if it is running. Otherwise asks to delete it, or the marked ones."""
        rows = self._sessions.targets()
        if not rows:
            return
        if self._sessions.marked is None and rows[0].mid_run:
            self._commands.apply(
                rows, commands.Stop(), lambda who: f"Stopped {who}. The same key again deletes it."
            )
        else:
            self._ask_to_delete(rows, "delete")

    def delete_group(self) -> None:
        """Asks to delete the sessions of the selected group that are not running."""
        cursor = self._sessions.cursor
        group = self._sessions.visible(cursor.group) if cursor else []
        inactive = [row for row in group if not row.mid_run]
        if inactive:
            self._ask_to_delete(inactive, "delete_group")
        else:
            self._status.say("This group has no inactive rows.")

    def _ask_to_delete(self, rows: Sequence[Row], action: str) -> None:
        """Asks for confirmation, which the key of `action` gives too if it is pressed again."""
        running = sum(row.mid_run for row in rows)
        text = f"{running} of them will be stopped first. " if running else ""
        text += "The conversation and any worktree are kept, and the delete can be undone."
        confirm(
            self._navigator,
            f"Delete {named(rows)}?",
            text,
            "Delete",
            partial(self._delete, rows),
            also_confirms=lambda key: self._keymap.action("list", key) == action,
        )

    def _delete(self, rows: Sequence[Row]) -> None:
        self._sessions.marked = None
        restore = Opposite(commands.Restore(), lambda who: f"Undid the delete. Restored {who}.")
        self._commands.apply_undoably(rows, commands.Archive(), lambda who: f"Deleted {who}.", restore)
