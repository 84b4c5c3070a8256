"""Words what a session's model is told of its situation: where it is, its ports and what it shares."""

from ..ports import PORT_VARIABLE, PortBlock
from .record import Session


def whereabouts(session: Session, ports: PortBlock | None) -> str:
    """Returns the text of the section `agent_board` in Pi's system prompt."""
    lines = [_place(session)]
    if ports:
        lines.append(
            f"Ports {ports.first}-{ports.last} are yours alone (${PORT_VARIABLE} is the first). "
            "Run servers on those: whatever answers on another port may be another session's."
        )
    return "\n".join(lines)


def _place(session: Session) -> str:
    worktree = session.work.worktree
    if worktree is None:
        return "You are a background session, and other sessions and the user may be at work on this machine."
    return (
        f"You are in a git worktree of your own, on the branch {worktree.branch}; leave the user's checkout "
        f"({worktree.source}) alone. The git stash, branches, tags and config are shared with the user and "
        "other sessions: stay on your branch, and commit instead of stashing."
    )
