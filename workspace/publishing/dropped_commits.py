"""Finds others' commits in a session's branch that a remote has dropped since, by a forced push or a
deletion.

A push would publish them again. None of the session's commits on top of them can be on a remote either, so
its work may be moved off them.
"""

import json
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from ...domain.worktree import Target, Worktree
from ..comparison.base import reverted
from ..comparison.combining import merged_tree
from ..comparison.commits import described
from ..files import replace_file
from ..own_git.folder import OwnGit
from ..runner import Git

# So many of a worktree's latest merges are remembered.
_KEPT = 200


@frozen
class Dropped:
    # The ref that they came from last, and the commit that it was at.
    ref: str
    tip: str
    # The short id and subject of each, by its id.
    commits: dict[str, str]


def note_taking_in(worktree: Worktree, source: Target, theirs: str, ours: str) -> None:
    """Remembers, before a merge, that the commits from `ours` to `theirs` are others'."""
    if source.remote:
        replace_file(_file(worktree), json.dumps([*_merges(worktree), [source.ref, theirs, ours]][-_KEPT:]))


def dropped_in(git: Git, worktree: Worktree, tip: str) -> Dropped | None:
    merges = [[worktree.target.ref, worktree.base, ""]] if worktree.target.remote and worktree.base else []
    merges += _merges(worktree)
    unpublished = _unpublished(git, tip) if merges else {}
    found, commits = None, dict[str, str]()
    for ref, theirs, ours in merges:
        if theirs in unpublished:
            foreign = git("rev-list", theirs, "--not", "--remotes", *filter(None, [ours]), "--").split()
            commits |= {each: unpublished[each] for each in foreign}
            found = Dropped(ref, theirs, commits)
    return found


def moved_off(git: Git, dropped: Dropped, tip: str, onto: str) -> tuple[str, list[str]]:
    """Returns the tree with the session's own work on `onto`, and the parents for that. Raises `Conflict`."""
    base = dropped.tip
    # Its own commits may have been dropped with the others', and are still its work.
    for each in git("rev-list", "--topo-order", "--no-merges", base, "--not", "--remotes", "--").split():
        if each not in dropped.commits:
            base = reverted(git, base, each)
    edge = git("rev-list", "--boundary", tip, "--not", "--remotes", "--").split()
    published = [each[1:] for each in edge if each.startswith("-")]
    return merged_tree(git, onto, tip, base), git("merge-base", "--independent", onto, *published).split()


def _unpublished(git: Git, tip: str) -> dict[str, str]:
    return described(git, [tip], git("for-each-ref", "--format=%(objectname)", "refs/remotes/").split())


def _merges(worktree: Worktree) -> list[list[str]]:
    with suppress(FileNotFoundError):
        merges: list[list[str]] = json.loads(_file(worktree).read_bytes())
        return merges
    return []


def _file(worktree: Worktree) -> Path:
    return OwnGit.beside(worktree.path).home / "taken-in.json"
