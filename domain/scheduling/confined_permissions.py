"""Decides what a process inside a confined session may ask of other rows."""

from collections.abc import Mapping

from ..errors import Code, Refusal
from ..session import commands, pi_commands
from ..session.record import Session

# What it may do to itself and to the sessions that it started. None of these changes a repository.
_HARMLESS = (
    commands.Send, commands.Answer, commands.Stop, commands.Resume, commands.MarkRead, commands.Rename,
)  # fmt: skip


def refusal(what: str = "do that") -> Refusal:
    return Refusal(
        f"A confined session can't {what}. Ask the user, who can do it from outside.", Code.NOT_ALLOWED
    )


def require_may_command(
    caller: Session, command: commands.Command, target: Session, sessions: Mapping[str, Session]
) -> None:
    if not isinstance(pi_commands.as_meant(command, target), _HARMLESS):
        raise refusal()
    if not _descends_from(target, caller, sessions):
        raise refusal(f"change {target.id}, which it did not start")
    if isinstance(command, commands.Answer) and target.open_dialog and target.open_dialog.kind != "ask":
        raise refusal("answer a question that is meant for a person")


def require_may_follow(caller: Session, earlier: Session, sessions: Mapping[str, Session]) -> None:
    """Refuses a step after a session that the caller did not start, as it would work in its worktree."""
    if not _descends_from(earlier, caller, sessions):
        raise refusal(f"go on in the place of {earlier.id}, which it did not start")


def _descends_from(session: Session, ancestor: Session, sessions: Mapping[str, Session]) -> bool:
    """True for the ancestor itself, and for what it started or delegated, at any remove."""
    if session.id == ancestor.id:
        return True
    if session.sandbox is None:
        return False
    lineage = session.family.lineage
    starter = sessions.get((lineage.parent if lineage else session.sandbox.started_by) or "")
    return starter is not None and _descends_from(starter, ancestor, sessions)
