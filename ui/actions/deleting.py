"""Deleting sessions, and taking a delete back. A delete only archives, so nothing is lost by it."""

from collections import deque
from collections.abc import Sequence
from functools import partial

from ...domain.rows.row import Row
from ...domain.session import commands
from ..keys import Keymap
from ..navigation import Navigator
from ..session_list import SessionList
from ..status_line import StatusLine
from ..widgets.dialogs import confirm
from .session_commands import SessionCommands, named

# Past this many, the oldest delete is forgotten here. `agent-board restore` still undoes it.
_UNDOABLE_DELETES = 100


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
        self._deletes: deque[Sequence[Row]] = deque(maxlen=_UNDOABLE_DELETES)

    def stop_or_delete(self) -> None:
        """Stops the selected session if it is running. Otherwise asks to delete it, or the marked ones."""
        rows = self._sessions.targets()
        if not rows:
            return
        if self._sessions.marked is None and rows[0].mid_run:
            report = f"Stopped {named(rows)}. The same key again deletes it."
            self._commands.apply(rows, commands.Stop(), report)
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

    def undo(self) -> None:
        if self._deletes:
            rows = self._deletes.pop()
            self._commands.apply(rows, commands.Restore(), f"Restored {named(rows)}.")
        else:
            self._status.say("Nothing to undo here. `agent-board restore` brings back older deletes.")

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
        self._deletes.append(rows)
        self._sessions.marked = None
        undo_key = self._keymap.first_label("list", "undo")
        self._commands.apply(rows, commands.Archive(), f"Deleted {named(rows)}. {undo_key} undoes it.")
