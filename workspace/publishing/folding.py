"""Folds a session's unpublished commits into one where they hold something that `diff` does not show.

That is a file which the work no longer changes, something that was discarded, or a copied file's secret.
"""

from collections import Counter
from pathlib import Path

from ...domain.worktree import Worktree
from ..comparison.base import base_for
from ..own_git.folder import OwnGit
from ..own_git.session_branch import require_handed_over
from ..runner import Git
from .secrets import secrets_of

_NAMES = ("-z", "--name-only", "--no-renames")


def fold_if_needed(git: Git, worktree: Worktree, tip: str, *, as_is: bool = False) -> str:
    """Returns the commit that has the work from now on. `as_is` lets all but the user's own files pass."""
    target = git.commit(f"refs/heads/{worktree.target}")
    tree = git.at(worktree.path) if Path(worktree.path).exists() else git
    if not worktree.base:
        return tip
    # What a remote has is published, and a later push must build on it.
    others = (f"^{worktree.base}", *([f"^{target}"] if target else []), "--not", "--remotes")
    listing = tree("rev-list", "--boundary", "--topo-order", "--reverse", tip, *others, "--").split()
    own = [each for each in listing if not each.startswith("-")]
    if len(own) < 2:
        return tip
    base = base_for(git, worktree, [tip], target)
    touched = Counter(
        git.names("diff-tree", "--stdin", "-r", "-c", "--no-commit-id", *_NAMES, stdin="\n".join(own) + "\n")
    )
    shown = set(git.names("diff-tree", "-r", *_NAMES, base, tip))
    unwanted = OwnGit.beside(worktree.path).discarded_paths() | (touched.keys() - shown)
    # One commit to a file has it as it is now.
    extra = {path for path in (worktree.copied if as_is else unwanted) if touched[path] > 1}
    if not (extra or secrets_of(git, worktree, base, own)):
        return tip
    parents = git("merge-base", "--independent", *(each[1:] for each in listing if each not in own)).split()
    messages = git(
        "log", "--no-walk=unsorted", "--no-merges", "--no-show-signature", "--format=%B", *own, "--"
    )
    signing = ["-S"] if git.look_up("config", "--type=bool", "commit.gpgSign") == "true" else []
    options = [word for parent in parents for word in ("-p", parent)]
    folded = git(
        "commit-tree", *signing, *options, f"{tip}^{{tree}}", stdin=git("stripspace", stdin=messages) + "\n"
    )
    ref = f"refs/heads/{worktree.branch}" if tree is git else "HEAD"
    tree("update-ref", "-m", "commit: Folded by agent-board", ref, folded, tip)
    if tree is not git:
        require_handed_over(OwnGit.beside(worktree.path))
    return folded
