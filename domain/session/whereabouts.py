"""Words what a session's model is told of its situation: where it is, its ports and what it shares."""

from ..confinement.mounts import MACHINE_TMP
from ..ports import PORT_VARIABLE, PortBlock
from .record import Session


def whereabouts(session: Session, ports: PortBlock | None) -> str:
    """Returns the text of the section `agent_board` in Pi's system prompt."""
    lines = [_place(session)]
    if session.sandbox:
        lines.append(_confinement(session))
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
    if session.sandbox:
        return (
            f"You are in a git worktree of your own, on the branch {worktree.branch}. "
            "You can commit, rebase and stash, but not make or change other branches, or change git's config."
        )
    return (
        f"You are in a git worktree of your own, on the branch {worktree.branch}; leave the user's checkout "
        f"({worktree.source}) alone. The git stash, branches, tags and config are shared with the user and "
        "other sessions: stay on your branch, and commit instead of stashing."
    )


def _confinement(session: Session) -> str:
    """Says what is refused, so that the model does not take that for a fault to be worked around."""
    own = "your worktree, /tmp" if session.work.worktree else "/tmp"
    return (
        f"You run in a sandbox: you can read anything, but write only to {own}, package caches and folders "
        f"that the user has allowed. Your /tmp is private; the user's can be read in {MACHINE_TMP}. "
        "If the work needs more, say so, and do not look for a way around."
    )
