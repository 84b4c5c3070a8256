"""Keeps other people's commits from landing as a session's work."""

from ...domain.errors import Code, Refusal
from ...domain.worktree import Worktree
from ..comparison.commits import commits_made_in, described, listed, upstreams_of
from ..runner import Git


def return_to_own_branch(tree: Git, worktree: Worktree) -> None:
    """Moves a worktree that a session has left on another branch, or on none, back to its own.

    Its files and index stay as they are. If it stands on commits that were not made in it, this refuses.
    """
    own, head = f"refs/heads/{worktree.branch}", tree("rev-parse", "HEAD")
    target = tree.users_commit(worktree.target.ref)
    known = [own, *filter(None, [worktree.base, target]), *upstreams_of(tree, worktree.target.branch)]
    made_here = commits_made_in(tree)
    commits = described(tree, [head], known)
    if foreign := [line for commit, line in commits.items() if commit not in made_here]:
        branch = tree.look_up("symbolic-ref", "--short", "HEAD") or "a detached HEAD"
        raise Refusal(
            f"Its worktree is on {branch}, with {listed(foreign)} that the session did not make. "
            f"Have it put its own work on {worktree.branch}.",
            Code.WRONG_STATE,
            commits=foreign[:1000],
        )
    # Otherwise its own branch has commits that would be left without one.
    if tree.commit(own) is None or tree.contains(head, own):
        tree("update-ref", "-m", "branch: Caught up by agent-board", own, head)
        tree("symbolic-ref", "HEAD", own)
