"""Keeps what a session's commits hold, and its files no longer do, from being landed or pushed.

Such work lands as one commit. For a push, the commits that no remote has yet are folded into one.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

from ...domain.worktree import Worktree
from ..comparison.base import base_for
from ..own_git.folder import OwnGit
from ..own_git.session_branch import require_handed_over
from ..runner import Git
from .secrets import secrets_of


def has_unfit_history(git: Git, worktree: Worktree, tip: str) -> bool:
    """True if the work's commits have a copied file, a secret of one, or something that was discarded."""
    unwanted = {*worktree.copied, *OwnGit.beside(worktree.path).discarded_paths()}
    if not (unwanted and worktree.base):
        return False
    base = base_for(git, worktree, [tip], git.commit(worktree.target.ref))
    own = git("rev-list", tip, f"^{base}", "--").split()
    return _holds(git, worktree, own, base, _rewritten(git, own, tip) & unwanted)


def fold_for_push(git: Git, worktree: Worktree, tip: str, *, as_is: bool) -> str:
    """Returns the commit to push. Unless `as_is`, a file that came and went counts as unfit too."""
    if not worktree.base:
        return tip
    tree = git.at(worktree.path) if Path(worktree.path).exists() else git
    base = base_for(git, worktree, [tip], git.commit(worktree.target.ref))
    # A later push must build on what a remote has.
    listing = tree(
        "rev-list", "--boundary", "--topo-order", "--reverse", tip, f"^{base}", "--not", "--remotes", "--"
    )
    own = [each for each in listing.split() if not each.startswith("-")]
    if len(own) < 2:
        return tip
    dropped, unwanted = _rewritten(git, own, tip), set(worktree.copied)
    if not as_is:
        shown = git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", base, tip)
        unwanted |= OwnGit.beside(worktree.path).discarded_paths() | dropped.difference(shown)
    if not _holds(git, worktree, own, base, dropped & unwanted):
        return tip
    folded = _as_one_commit(git, own, [each[1:] for each in listing.split() if each.startswith("-")])
    tree("update-ref", "-m", "commit: Folded", f"refs/heads/{worktree.branch}", folded, tip)
    if tree is not git:
        require_handed_over(OwnGit.beside(worktree.path))
    return folded


def _holds(git: Git, worktree: Worktree, commits: list[str], base: str, unfit: Collection[str]) -> bool:
    return bool(unfit or (len(commits) > 1 and secrets_of(git, worktree, base, commits)))


def _rewritten(git: Git, commits: list[str], tip: str) -> set[str]:
    """Returns the files of which one of the commits wrote a version that `tip` has nowhere."""
    if len(commits) < 2:
        return set()
    options = ("--stdin", "-r", "-c", "-z", "--raw", "--no-commit-id", "--no-renames")
    fields = git.names("diff-tree", *options, stdin="\n".join(commits) + "\n")
    written = ((path, facts.split()[-2]) for facts, path in zip(fields[::2], fields[1::2], strict=True))
    kept = {entry.split()[2] for entry in git.names("ls-tree", "-r", "-z", tip)}
    return {path for path, blob in written if blob.strip("0") and blob not in kept}


def _as_one_commit(git: Git, commits: list[str], below: list[str]) -> str:
    log = ("log", "--no-walk=unsorted", "--no-merges", "--no-show-signature", "--format=%B")
    message = git("stripspace", stdin=git(*log, *commits, "--"))
    parents = git("merge-base", "--independent", *below).split()
    return signed_commit(git, f"{commits[-1]}^{{tree}}", parents, message)


def signed_commit(git: Git, tree: str, parents: Sequence[str], message: str) -> str:
    """Makes a commit in the user's name, with no hook. It is signed if theirs are."""
    options = [word for parent in parents for word in ("-p", parent)]
    options += ["-S"] if git.look_up("config", "--type=bool", "commit.gpgSign") == "true" else []
    return git("commit-tree", *options, tree, stdin=f"{message}\n")
