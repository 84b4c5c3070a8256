"""What can be completed in a box, which depends on where its text will go."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

from attrs import field, frozen

from ...domain.rows.row import Row


@frozen
class Scope:
    # The session will work in this folder, so paths are offered from here.
    files_in: str
    # Pi is asked for this folder's skills and templates. It is None where Pi would not expand them.
    commands_in: str | None
    # This maps each agent's name to its description. It is None for a reply, which can't choose an agent.
    # The agents may arrive while a word is being typed, and that does not make it another scope.
    agents: Mapping[str, str] | None = field(default=None, eq=False)


def reply_scope(rows: Sequence[Row], *, answers_dialog: bool = False) -> Scope | None:
    """Returns the scope of a reply to these sessions, or None if they have no folder in common."""
    readers = [row for row in rows if not row.command]
    homes = {_home_of(row) for row in readers}
    if len(homes) != 1:
        return None
    (home,), first = homes, readers[0]
    has_own_files = len(readers) == 1 and first.worktree is not None and first.worktree.status == "ready"
    return Scope(first.cwd if has_own_files else home, None if answers_dialog else home)


def _home_of(row: Row) -> str:
    """Returns the session's folder in the user's checkout, whose trust its worktree goes by."""
    cwd = PurePath(row.cwd)
    if row.worktree and cwd.is_relative_to(row.worktree.path):
        return str(row.project / cwd.relative_to(row.worktree.path))
    return row.cwd
