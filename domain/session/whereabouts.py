"""Words what a session's model is told of its situation: where it is, what it can't do, and its ports."""

from ..confinement.mounts import MACHINE_TMP
from ..ports import PORT_VARIABLE, PortBlock
from . import assuming
from .record import Session


def whereabouts(session: Session, ports: PortBlock | None) -> str:
    """Returns the text of the section `agent_board` in Pi's system prompt."""
    lines = [_place(session)]
    if session.sandbox:
        lines.append(_confinement(session))
    elif session.is_behind_fence:
        lines += [refused_write(session), refused_privilege(session)]
    if session.journey.moves and session.conversation.audited_to:
        lines.append(
            "This session has been on another machine. Absolute paths from earlier in the conversation may "
            f"not exist here, where your files are in {session.work.checkout}, nor do processes from there."
        )
    if session.launch.assume and not (session.reviews or session.plan):
        lines.append(assuming.INSTRUCTIONS)
    if ports:
        lines.append(
            f"Ports {ports.first}-{ports.last} are yours alone (${PORT_VARIABLE} is the first). "
            "Run servers on those: whatever answers on another port may be another session's."
        )
    return "\n".join(lines)


def refused_write(session: Session) -> str:
    """Says what is read-only and where to write, so that the model does not try to work around that."""
    work = session.work
    if session.sandbox:
        text = _confinement(session)
    else:
        text = "The user's checkout, its git folder and other sessions' worktrees are read-only to you."
    if work.worktree:
        text += f" For a file in {work.worktree.source}, use the same one in {work.worktree.path}."
    return text


def refused_privilege(session: Session) -> str:
    if session.sandbox:
        return "Setuid programs such as sudo can't work in your sandbox. If the work needs one, say so."
    return (
        "Setuid programs such as sudo can't work behind your fence. If the work needs one, or needs to write "
        f"there, do not look for a way around: ask the user to run `agent-board set {session.id} --no-fence`."
    )


def _place(session: Session) -> str:
    worktree = session.work.worktree
    if worktree is None:
        return "You are a background session, and other sessions and the user may be at work on this machine."
    return (
        f"You are in a git worktree of your own, on the branch {worktree.branch}; leave the user's checkout "
        f"({worktree.source}) alone. Your git config, hooks, stash, tags and other branches are private "
        "copies. The user sees only your branch, so keep your work on that."
    )


def _confinement(session: Session) -> str:
    own = "your worktree, /tmp" if session.work.worktree else "/tmp"
    return (
        f"You run in a sandbox: you can read anything, but write only to {own}, package caches and folders "
        f"that the user has allowed. Your /tmp is private; the user's can be read in {MACHINE_TMP}. "
        "If the work needs more, say so, and do not look for a way around."
    )
