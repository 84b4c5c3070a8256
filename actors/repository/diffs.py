"""Reads all that a session has changed. It changes nothing, so it waits for no other operation."""

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session.record import Session
from ...workspace import checkouts, worktrees
from ...workspace.runner import Git, GitFailed
from ..git_threads import run_git
from .repositories import Repositories

# Keeps a response within one frame.
_LONGEST_DIFF = 5_000_000


async def read_diff(repositories: Repositories, session: Session, environment: Environment) -> str:
    work, worktree = session.work, session.work.worktree
    if work.checkout is None:
        raise Refusal(
            f"{work.cwd} is not in a git repository, so there is no diff. See `agent-board logs`.",
            Code.WRONG_STATE,
        )
    if worktree and worktree.status == "merged":
        raise Refusal(
            f"{session.id} is merged into {worktree.target}. See `git log` there.", Code.WRONG_STATE
        )
    if worktree and worktree.status == "planned":
        return ""
    git = Git(work.project, environment.variables)
    worktrees.require_repository(git)
    if worktree and worktrees.needs_mending(worktree):
        await repositories.mend(session)
    try:
        text = await run_git(checkouts.diff, git.at(work.checkout), session)
    except GitFailed as error:
        raise Refusal(
            f"Its changes can't be read: {error}. Restore {work.checkout}, or delete the row.",
            Code.GIT_FAILED,
        ) from None
    if len(text) > _LONGEST_DIFF:
        return f"{text[:_LONGEST_DIFF]}\n… cut off here. Run `git diff` in {work.checkout} for the rest."
    return text
