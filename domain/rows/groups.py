"""Says which group of the board a row is in, how rows are ordered, and which changes are news."""

from ..session.state import State
from .row import Row

# The title of each state's group, in the order in which the board shows them.
GROUP_OF = {
    State.NEEDS_INPUT: "Needs input",
    State.FAILED: "Failed",
    State.WORKING: "Running",
    State.QUEUED: "Queued",
    State.IDLE: "In Progress",
    State.STOPPED: "Stopped",
    State.COMPLETED: "Done",
}
PINNED = "Pinned"
# The idle rows that have work to read are a group of their own, which comes after Failed.
READY = "Ready for review"
# Those whose work is all on a remote wait for others.
PULL_REQUESTS = "Pull requests"
_ASKING, _FAILED, *_LATER = GROUP_OF.values()
_RANK = {title: rank for rank, title in enumerate((PINNED, _ASKING, _FAILED, READY, PULL_REQUESTS, *_LATER))}
# Replacing each digit of a time with its opposite makes later times sort first.
_COUNTDOWN = str.maketrans("0123456789", "9876543210")


def is_ready(row: Row) -> bool:
    """True if a session has finished, and has changes that neither its target nor a remote has."""
    return _has_unlanded_worktree(row) and bool(row.changes and row.changes.files) and not is_proposed(row)


def is_proposed(row: Row) -> bool:
    """True if a session has finished, and all its work is pushed but has not landed."""
    return row.pushed and bool(row.published or row.pull_request) and _has_unlanded_worktree(row)


def _has_unlanded_worktree(row: Row) -> bool:
    # A shell job that succeeds is `completed` without anyone having looked at it.
    has_finished = row.state is State.IDLE or (row.command and row.state is State.COMPLETED)
    if not (has_finished and row.worktree) or row.marked_done or row.task:
        return False
    return row.worktree.status == "ready" and not (row.landing and row.landing.by_hand)


def status_of(row: Row) -> str:
    """Returns the title of the group that a row is in unless it is pinned."""
    return READY if is_ready(row) else PULL_REQUESTS if is_proposed(row) else GROUP_OF[row.state]


def group_of(row: Row) -> str:
    return PINNED if row.pinned else status_of(row)


def board_order(row: Row) -> tuple[int, str, str]:
    """Returns the key that sorts rows by group, and newest first within a group.

    It goes by when a row was created, so that activity moves no row. Queued rows are oldest first, which
    shows the order of the queue.
    """
    group = group_of(row)
    position = row.created_at if group == "Queued" else row.created_at.translate(_COUNTDOWN)
    return _RANK[group], position, row.id


def is_news(before: Row | None, after: Row) -> bool:
    """True if a session has just come to need input, failed or finished, and nobody is there to see it."""
    if before is None or after.attached or after.archived:
        return False
    # A plan speaks for its tasks, and an author for its reviewer, unless that holds it up with a dialog.
    if after.task or (after.reviews and not after.dialog):
        return False
    if before.state is State.COMPLETED and before.updated_at == after.updated_at:
        # Nothing has happened in it. At most, its done mark was taken back.
        return False
    if after.state is State.NEEDS_INPUT:
        return (before.state, before.dialog) != (after.state, after.dialog)
    just_settled = after.state.settled and not before.state.settled
    return just_settled and after.state is not State.STOPPED


class NewLimitDetector:
    """Notices the first row to meet each provider limit, so that the user is told once.

    It sees every change.
    """

    def __init__(self) -> None:
        self._model_by_row: dict[str, str] = {}

    def is_news(self, session_id: str, row: Row | None) -> bool:
        """True if the row has a limit that no row had until now. None stands for a row that is gone."""
        if row is None or row.limit is None:
            self._model_by_row.pop(session_id, None)
            return False
        is_first = row.limit.model not in self._model_by_row.values()
        self._model_by_row[session_id] = row.limit.model
        return is_first
