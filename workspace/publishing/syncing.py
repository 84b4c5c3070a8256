"""Merges what others have done into a session's worktree. It adds commits, and rewrites none."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...domain.errors import Refusal
from ...domain.repository.syncing import TakenIn
from ...domain.worktree import Target, Worktree
from .. import furnishings
from ..comparison.base import base_to_name
from ..comparison.combining import Conflict, merged_tree
from ..making.submodule_cloning import follow_moved_submodules
from ..own_git.folder import OwnGit
from ..own_git.session_branch import require_handed_over
from ..runner import Git, GitFailed, reason_in
from .committing import commit_pending
from .conflict_markers import refuse_unmerged

# The user's settings for `git merge` must not stop it halfway, or keep it from joining the two histories.
_AS_USUAL = ("--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "--no-autostash")


def take_in(git: Git, worktree: Worktree, sources: Sequence[Target], message: str) -> list[TakenIn]:
    """Commits what is pending, and merges each branch in turn.

    It stops at a conflict, and leaves that open.
    """
    tree, taken = git.at(worktree.path), []
    if being_merged := tree.commit("MERGE_HEAD"):
        # That may be from before a kill, or one that the model has left.
        source = next((each for each in sources if git.contains(each.ref, being_merged)), worktree.target)
        try:
            refuse_unmerged(tree)
        except Refusal:
            return [TakenIn(source, 0, _unmerged(tree))]
        message = _subject(source, worktree)
    for source in sources:
        tip = git.commit(source.ref)
        count = int(tree("rev-list", "--count", tip, "^HEAD", "--")) if tip else 0
        if count or being_merged:
            before, being_merged = commit_pending(git, worktree, message), None
            if tip and (count := int(git("rev-list", "--count", tip, f"^{before}", "--"))):
                taken.append(TakenIn(source, count, _merge(git, worktree, source, before, tip)))
                if taken[-1].conflicts:
                    break
    return taken


def abandon(git: Git, worktree: Worktree) -> None:
    git.at(worktree.path)("merge", "--abort")


def _merge(git: Git, worktree: Worktree, source: Target, before: str, tip: str) -> tuple[str, ...]:
    """Returns the files that conflict."""
    tree, subject = git.at(worktree.path), _subject(source, worktree)
    # By its name, for the markers, unless the session has moved its own copy of the branch.
    theirs = source.ref if tree.commit(source.ref) == tip else tip
    if source == worktree.target and (base := base_to_name(git, worktree, before, tip)):
        # An ordinary merge would count from further back, as after the squash of an earlier part of the work.
        with suppress(Conflict):
            files = merged_tree(git, tip, before, base)
            signing = ["-S"] * (git.look_up("config", "--type=bool", "commit.gpgSign") == "true")
            theirs = git("commit-tree", *signing, "-p", before, "-p", tip, files, stdin=f"{subject}\n")
    furnishings.make_way(tree, theirs)
    status, output, errors = tree.attempt("merge", *_AS_USUAL, "-m", subject, theirs)
    if status and (conflicts := _unmerged(tree)):
        return conflicts
    if status:
        tree.attempt("merge", "--abort")
        raise GitFailed(reason_in(errors or output))
    follow_moved_submodules(tree, [Path(worktree.source)], before)
    require_handed_over(OwnGit.beside(worktree.path))
    return ()


def _unmerged(tree: Git) -> tuple[str, ...]:
    entries = tree.names("ls-files", "-z", "--unmerged")
    return tuple(dict.fromkeys(entry.split("\t", 1)[1] for entry in entries))


def _subject(source: Target, worktree: Worktree) -> str:
    return f"Merge {source} into {(worktree.pushes_to or Target(worktree.branch)).branch}"
