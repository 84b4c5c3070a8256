"""Which of the list's actions apply to the selected sessions. The footer and the menu offer only those."""

from collections.abc import Callable, Sequence

from ...domain.rows.badges import is_merged, is_queued
from ...domain.rows.groups import is_ready
from ...domain.rows.row import Row
from ...domain.session.state import State
from ..keys import USER_COMMAND, Keymap
from ..landing.proposal import why_not_mergeable


def can_resume(row: Row) -> bool:
    has_work_left = row.state in (State.STOPPED, State.FAILED) or bool(row.command or row.pending)
    return row.retry_at is not None or (has_work_left and not row.mid_run)


def _has_changes(row: Row) -> bool:
    return bool(row.changes and row.changes.files) and not is_merged(row)


def _has_directory(row: Row) -> bool:
    return row.worktree is None or row.worktree.status == "ready"


def _any_row(_: Row) -> bool:
    return True


# This has the actions that work on a session, in the order in which they are offered, and says for which
# sessions each is. Any other action is always offered, after these.
_APPLIES: dict[str, Callable[[Row], bool]] = {
    "resume": can_resume,
    "attempts": lambda row: row.attempt is not None,
    "review": lambda row: is_ready(row) and not is_queued(row),
    "diff": _has_changes,
    "merge": lambda row: _has_changes(row) and not why_not_mergeable(row),
    "peek": _any_row,
    "attach": _any_row,
    "stop": lambda row: row.mid_run or is_queued(row) or bool(row.background),
    "reply": lambda row: not row.command,
    "done": lambda row: not row.mid_run and row.state is not State.COMPLETED,
    "unmerge": is_merged,
    "transcript": _any_row,
    "history": _any_row,
    "shell": _has_directory,
    "open_editor": _has_directory,
    "copy": _any_row,
    USER_COMMAND: _has_directory,
    "set": _any_row,
    "rename": _any_row,
    "pin": _any_row,
    "fork": lambda row: not row.command and row.session_file is not None,
    "delete": _any_row,
}
_RANKS = {action: rank for rank, action in enumerate(_APPLIES)}
# While several are being selected, the footer begins with these.
_SELECTING = ("toggle", "select_all", "select_none")


def _kind(action: str) -> str:
    return USER_COMMAND if action.startswith(USER_COMMAND) else action


def acts_on_sessions(action: str) -> bool:
    return _kind(action) in _APPLIES


def applies(action: str, rows: Sequence[Row]) -> bool:
    """Says whether an action would do something for at least one of these sessions."""
    return not acts_on_sessions(action) or any(map(_APPLIES[_kind(action)], rows))


def rank(action: str) -> int:
    """Returns where an action is offered among the others. The lowest comes first."""
    return _RANKS.get(_kind(action), len(_RANKS))


def list_hints(keymap: Keymap, context: str, rows: Sequence[Row]) -> list[tuple[str, str]]:
    """Returns the footer's keys and words for these sessions, the most useful first."""
    words = {action: word for action, word in keymap.hint_words(context).items() if applies(action, rows)}
    leading: tuple[str, ...] = _SELECTING
    if context == "list" and rows:
        (row,) = rows
        if row.mid_run:
            # Its key would only stop the session, and there is a hint for that.
            words.pop("delete", None)
        if "review" in words:
            # On such a row, both keys do the same.
            words.pop("diff", None)
        if row.question and "reply" in words:
            words["reply"], leading = "answer", ("reply",)
        if row.command and "attach" in words:
            words["attach"] = "output"
    elif context == "list":
        leading = ("new",)
    in_order = sorted(words, key=lambda action: (action not in leading, rank(action)))
    return [(keymap.first_label(context, action), words[action]) for action in in_order]
