"""Finds out whether a session's work is in its target already, however it got there.

A merge or a fast-forward leaves the work's own commits in the target. A squash, a cherry-pick, a rebase or an
applied patch leaves only its content. That has *arrived* at a commit if merging the work into the commit
would add nothing. Later commits may have changed the same lines again, so the tip is not the only one tried.
"""

from ...domain.repository import patches
from ...domain.worktree import Worktree
from ..runner import Git
from .trial_merges import TrialMerge, TrialMerger, open_trial

# How many of the target's latest commits to the work's files are read, and how many of those are tried.
_MOST_READ = 500
_MOST_TRIED = 10
# The whole work is tried anyway, so a part of its files is enough to choose the commits by.
_MOST_PATHS = 200
# These are plumbing commands' options, so none of the user's settings changes what they print.
_PATCH = ("--patch", "--unified=0", "--no-renames")


def find_arrival(
    trial: TrialMerger, target: str, work: str, *, since: str | None = None, known: str | None = None
) -> str | None:
    """Returns the commit of the target with which all the work was there, unless it was all taken out again.

    The work counts from `since`, or else from where a merge would count it. `known` is an earlier answer,
    which may be further back than the search goes.
    """
    git = trial.git
    if _contains(git, target, work):
        return _commit_that_brought(git, target, work)
    base = since or trial.lost_base(target, work)
    start = base or git("merge-base", target, work)
    paths = git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", start, work)
    if not paths:
        return None
    at_tip = trial.merge(target, work, base)
    if not at_tip.conflicts and _numstat(git, target, at_tip.tree) == _numstat(git, start, work):
        return None
    candidates = [known] if known and _contains(git, target, known) else []
    candidates += _candidates(git, start, target, work, paths[:_MOST_PATHS])
    for commit in candidates:
        if _adds_nothing(trial, commit, at_tip if commit == target else trial.merge(commit, work, base)):
            return commit
    return target if _adds_nothing(trial, target, at_tip) else None


def has_arrived(
    git: Git, worktree: Worktree, target: str, work: str, since: str | None, known: str | None
) -> bool:
    with open_trial(git, worktree) as trial:
        return find_arrival(trial, target, work, since=since, known=known) is not None


def _contains(git: Git, descendant: str, ancestor: str) -> bool:
    return git.attempt("merge-base", "--is-ancestor", ancestor, descendant)[0] == 0


def _commit_that_brought(git: Git, target: str, work: str) -> str:
    """Returns the merge commit that brought the work, or the work itself after a fast-forward."""
    later = git("rev-list", "--ancestry-path", "--topo-order", "--parents", f"{work}..{target}")
    if not later:
        return work
    child, first_parent, *_ = later.rsplit("\n", 1)[-1].split()
    return work if first_parent == work else child


def _numstat(git: Git, before: str, after: str) -> str:
    return git("diff-tree", "-r", "--numstat", "--no-renames", before, after)


def _candidates(git: Git, start: str, target: str, work: str, paths: list[str]) -> list[str]:
    """Returns the target's commits at which the work may have become complete, oldest first."""
    only = ("--", *(f":(literal){path}" for path in paths))
    commits = git("rev-list", "--topo-order", "--reverse", f"-{_MOST_READ}", target, f"^{work}", *only)
    if not commits:
        return []
    # Each commit's patch comes after a NUL and its id.
    shown = git("diff-tree", "--stdin", "-m", "--format=%x00%H", *_PATCH, *only, stdin=f"{commits}\n")
    history = [(entry.partition("\n")[0], entry) for entry in shown.split("\0")[1:]]
    patch = git("diff-tree", *_PATCH, start, work, *only)
    return list(dict.fromkeys(patches.commits_that_may_complete(patch, history)))[:_MOST_TRIED]


def _adds_nothing(trial: TrialMerger, commit: str, merged: TrialMerge) -> bool:
    git = trial.git
    differing = git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", commit, merged.tree)
    # A conflict in a binary or a deleted file leaves the target's side as it is.
    if set(differing) != set(merged.conflicts):
        return False
    return all(
        patches.target_has_both_sides(_text(git, merged.tree, path), _text(git, commit, path))
        for path in differing
    )


def _text(git: Git, tree: str, path: str) -> str:
    """Returns a file's content, which is empty if the tree has no such file."""
    return git.attempt("cat-file", "blob", f"{tree}:{path}")[1] + "\n"
