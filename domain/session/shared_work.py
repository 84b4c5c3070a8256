"""Says which sessions have work open that others on a remote can affect."""

from collections.abc import Iterable

from ..worktree import Target
from .record import Session


def remote_branches_of(session: Session) -> tuple[Target, ...]:
    """Returns the remote branches that its row depends on."""
    worktree, into = session.work.worktree, session.publication.into
    if worktree is None or worktree.status != "ready" or not worktree.remote_branches:
        return ()
    return (*worktree.remote_branches, *([into] if into and worktree.pushes_to else []))


def is_followed(session: Session) -> bool:
    """True if the remote is to be asked for news of it. A shell job is done without anyone's saying so."""
    is_open = session.open or (session.launch.shell and not (session.archived or session.outcome.before_done))
    return bool(is_open and remote_branches_of(session)) and not session.work.is_in_replica


def awaits_ci(session: Session) -> bool:
    request = session.publication.pull_request
    return bool(request and request.is_open and request.checks == "pending")


def answering_for_requests(sessions: Iterable[Session]) -> dict[str | None, Session]:
    """Returns, by worktree, the row that gets the comments and logs of its pull request: the newest that
    pushed.
    """
    sharing = (each for each in sessions if each.publication.pushed or each.publication.pull_request)
    return {
        each.work.checkout: each
        for each in sorted(sharing, key=lambda each: (each.created_at, len(each.family.builds_on)))
    }
