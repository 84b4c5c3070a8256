"""The rules of `commit` and `push`: when a session's work may be published, and what is said about that."""

from collections.abc import Iterable

from ..errors import Code, Refusal
from ..session.record import Session
from ..worktree import Worktree
from .occupancy import runner_in_worktree
from .operations import Discarding, Merging, Operation, OperationStep, Publishing


def require_idle_worktree(session: Session, active: Iterable[Session], verb: str) -> Worktree:
    """Returns the worktree to change, or refuses. `verb` says how, as in "commit", "push" or "discard"."""
    work, worktree = session.work, session.work.worktree
    if session.run:
        raise _not_now(f"{session.id} is still running. Wait for it or stop it, then {verb}.")
    if worktree is None and not (session.writer or session.launch.shell):
        raise _not_now(f"{session.id} only reads, so it has nothing to {verb}.")
    if worktree is None:
        raise _not_now(
            f"{session.id} worked directly in {work.cwd}, and has no branch of its own. Use git there."
        )
    if worktree.status == "merged":
        raise _not_now(f"{session.id} is already merged into {worktree.target}, so it has nothing to {verb}.")
    if worktree.status == "planned":
        raise _not_now(f"{session.id} has no worktree yet, so it has nothing to {verb}.")
    if work.check_asked:
        raise _not_now(f"{session.id} is being checked. Wait for that or stop it, then {verb}.")
    if other := runner_in_worktree(session, active):
        raise Refusal(
            f"{other.id} ({other.name}) is running in the same worktree. Wait for it, then {verb}.",
            Code.IN_USE,
            session=other.id,
        )
    return worktree


def require_not_queued(publishing: Publishing | Discarding, operations: Iterable[Operation]) -> None:
    """Refuses while the work is being merged, as a slow hook or remote would hold up the whole queue."""
    for other in operations:
        if isinstance(other, Merging) and other.worktree.path == publishing.worktree.path:
            raise _not_now(
                f"{other.session} is queued to land. `agent-board stop {other.session}` takes it out of the "
                f"queue; then {publishing.verb}."
            )


def _not_now(text: str) -> Refusal:
    return Refusal(text, Code.WRONG_STATE)


def git_failed(publishing: Publishing, cause: str) -> str:
    """Puts git's complaint into a sentence that says how things stand."""
    what = "committed" if publishing.step is OperationStep.COMMIT else "pushed"
    return f"Its work could not be {what}: {cause}. Put that right, then {publishing.verb} again."
