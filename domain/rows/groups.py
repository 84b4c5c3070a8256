"""The board's groups and its order."""

from ..session.state import State
from .row import Row

GROUP_OF = {
    State.NEEDS_INPUT: "Needs input",
    State.WORKING: "Running",
    State.QUEUED: "Queued",
    State.IDLE: "In Progress",
    State.FAILED: "Failed",
    State.STOPPED: "Stopped",
    State.COMPLETED: "Done",
}
PINNED = "Pinned"
_RANK = {title: rank for rank, title in enumerate((PINNED, *GROUP_OF.values()))}
# Later times sort first once their digits are turned round.
_COUNTDOWN = str.maketrans("0123456789", "9876543210")


def group_of(row: Row) -> str:
    return PINNED if row.pinned else GROUP_OF[row.state]


def board_order(row: Row) -> tuple[int, str, str]:
    """Newest first within a group, by creation, so that activity moves no row. A queue shows its order."""
    group = group_of(row)
    return _RANK[group], row.created_at if group == "Queued" else row.created_at.translate(_COUNTDOWN), row.id


def is_news(before: Row | None, after: Row) -> bool:
    """It has just come to need input, failed or finished, and nobody is there to see it."""
    if before is None or after.attached or after.archived:
        return False
    if after.state is State.NEEDS_INPUT:
        return (before.state, before.dialog) != (after.state, after.dialog)
    return after.state.settled and after.state is not State.STOPPED and not before.state.settled
