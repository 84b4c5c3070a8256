"""Takes landed work out of its target again, and gives it back to its session."""

from ...domain.errors import Code, Refusal
from ...domain.session.parts.landing import LandedWork
from ...domain.worktree import Worktree
from ..comparison.combining import Conflict, merged_tree
from ..runner import OWN_IDENTITY, Git
from .commit_maker import CommitMaker


def target_without(git: Git, work: LandedWork) -> str:
    """Returns a commit with the files that the target would have had without the session's own changes."""
    if work.upstream is None:
        return work.before
    if git.contains(work.upstream, work.before):
        return work.upstream
    try:
        tree = merged_tree(git, work.before, work.upstream)
    except Conflict:
        raise Refusal(
            f"Nothing was reverted: it brought other people's commits along, up to {work.upstream[:8]}, and "
            "resolved a conflict with them. Revert its own commits by hand.",
            Code.WRONG_STATE,
        ) from None
    parents = ("-p", work.before, "-p", work.upstream)
    return git.using(**OWN_IDENTITY)("commit-tree", *parents, tree, stdin="upstream")


def put_back_on_branch(git: Git, worktree: Worktree, before: str, revert: str, message: str) -> None:
    """Gives a session's branch a commit that undoes the one that reverted its work.

    Its old commits would not do. They are still in the target's history, so merging them would add nothing.
    """
    commit = CommitMaker(git).commit(f"{before}^{{tree}}", [revert], message, heed_hooks=False)
    git("update-ref", "-m", "branch: Given back by agent-board", f"refs/heads/{worktree.branch}", commit)
