"""Merges what others have done into a session's worktree. It rewrites no commit that a remote has."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...domain.errors import Refusal
from ...domain.repository.syncing import TakenIn
from ...domain.worktree import Target, Worktree
from .. import furnishings
from ..comparison.base import base_to_name
from ..comparison.combining import Conflict, merged_tree
from ..hooks import without_hooks
from ..making.submodule_cloning import follow_moved_submodules
from ..own_git.folder import OwnGit
from ..own_git.session_branch import require_handed_over
from ..remotes.fetching import tips_of
from ..runner import Git, GitFailed, reason_in
from .committing import commit_pending
from .conflict_markers import refuse_unmerged
from .dropped_commits import Dropped, dropped_in, moved_off, note_taking_in
from .history import signed_commit
from .secrets import without_secrets

# The user's settings for `git merge` must not stop it halfway, or keep it from joining the two histories.
_AS_USUAL = ("--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "--no-autostash")


def take_in(git: Git, worktree: Worktree, sources: Sequence[Target], message: str) -> list[TakenIn]:
    """Commits what is pending, and merges each branch in turn.

    It stops at a conflict, and leaves that open.
    """
    tree, taken = git.at(worktree.path), list[TakenIn]()
    if being_merged := tree.commit("MERGE_HEAD"):
        # That may be from before a kill, or one that the model has left.
        source = next((each for each in sources if git.contains(each.ref, being_merged)), worktree.target)
        try:
            refuse_unmerged(tree)
        except Refusal:
            return [TakenIn(source, 0, _unmerged(tree))]
        message = _subject(source, worktree)
    elif dropped := dropped_in(git, worktree, tree("rev-parse", "HEAD")):
        taken = _move_off(git, worktree, dropped, sources, message)
        if any(each.conflicts for each in taken):
            return taken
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


def catch_up(git: Git, worktree: Worktree, commit: str) -> None:
    """Moves the branch forward to a commit that has all of it."""
    without_hooks(git.at(worktree.path))("merge", "--quiet", "--ff-only", "--no-autostash", commit)
    require_handed_over(OwnGit.beside(worktree.path))


def _move_off(
    git: Git, worktree: Worktree, dropped: Dropped, sources: Sequence[Target], message: str
) -> list[TakenIn]:
    """Makes the work one commit on what the remote has now. A conflict leaves the worktree as it was."""
    tips = tips_of(git, sources)
    source = next((each for each in tips if each.ref == dropped.ref), worktree.target)
    if source not in tips:
        return []
    before, lines = commit_pending(git, worktree, message), tuple(dropped.commits.values())
    try:
        files, parents = moved_off(git, dropped, before, tips[source])
    except Conflict as conflict:
        return [TakenIn(source, 0, tuple(conflict.files), lines)]
    tree = without_hooks(git.at(worktree.path))
    has_none = parents == [tips[source]] and files == git("rev-parse", f"{tips[source]}^{{tree}}")
    after = (
        tips[source] if has_none else signed_commit(git, files, parents, without_secrets(worktree, message))
    )
    note_taking_in(worktree, source, tips[source], before)
    furnishings.make_way(tree, after)
    # By the reflog, a new commit is known for the session's own.
    tree = tree if has_none else tree.using(GIT_REFLOG_ACTION="commit (moved)")
    tree("reset", "--quiet", "--keep", "--no-recurse-submodules", after)
    follow_moved_submodules(tree, [Path(worktree.source)], before)
    require_handed_over(OwnGit.beside(worktree.path))
    return [TakenIn(source, int(git("rev-list", "--count", tips[source], f"^{before}", "--")), (), lines)]


def abandon(git: Git, worktree: Worktree) -> None:
    git.at(worktree.path).attempt("merge", "--abort")


def _merge(git: Git, worktree: Worktree, source: Target, before: str, tip: str) -> tuple[str, ...]:
    """Returns the files that conflict."""
    tree, subject = git.at(worktree.path), _subject(source, worktree)
    # By its name, for the markers, unless the session has moved its own copy of the branch.
    theirs = source.ref if tree.commit(source.ref) == tip else tip
    if source == worktree.target and (base := base_to_name(git, worktree, before, tip)):
        # An ordinary merge would count from further back, as after the squash of an earlier part of the work.
        with suppress(Conflict):
            theirs = signed_commit(git, merged_tree(git, tip, before, base), [before, tip], subject)
    note_taking_in(worktree, source, tip, before)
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
