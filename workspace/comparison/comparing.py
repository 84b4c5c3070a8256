"""Compares the work in a worktree with its target: what would conflict, and whether it has landed already.

It changes nothing. `git` is at the repository's main checkout.
"""

import os
from pathlib import Path
from typing import Literal

from attrs import evolve

from ...domain.repository import patches
from ...domain.repository.patches import Footprint
from ...domain.session.comparison import Compared
from ...domain.session.parts.landing import Basis, Comparison
from ...domain.worktree import Target, Worktree
from ..checkouts import uncommitted
from ..making.mending import is_readable
from ..runner import Git
from .arrival import find_arrival
from .base import base_to_name
from .trial_merges import TrialMerger, open_trial

# What the target has changed, by the base and the tip between which it did. Many sessions have the same base.
TargetFootprints = dict[tuple[str, str], Footprint]

_CONFLICTS_KEPT = 300
_NAMES = ("-z", "--name-status", "--no-renames")


def compare(
    git: Git, worktree: Worktree, basis: Basis, last: Comparison, footprints: TargetFootprints
) -> Compared:
    found = _conflicts_or_arrival(git, worktree, basis, last, footprints)
    if tip := basis.branch_tip:
        behind, _ = _apart(git, basis.target_tip, tip)
        incoming, unpushed = _apart(git, basis.pushed_tip, tip)
        is_pushed = basis.pushed_tip is not None and not (unpushed or _has_uncommitted(git, worktree))
        found = evolve(found, behind=behind, incoming=incoming, is_pushed=is_pushed)
    if basis.target_tip is None or basis.branch_tip in (None, basis.base):
        return found
    shared = git.look_up("merge-base", basis.target_tip, str(basis.branch_tip))
    return found if shared == basis.base else evolve(found, shared=shared)


def _apart(git: Git, theirs: str | None, ours: str) -> tuple[int, int]:
    """Returns how many commits each has that the other lacks."""
    if theirs in (None, ours):
        return 0, 0
    left, right = git("rev-list", "--count", "--left-right", f"{theirs}...{ours}", "--").split()
    return int(left), int(right)


def _has_uncommitted(git: Git, worktree: Worktree) -> bool:
    return is_readable(worktree) and bool(uncommitted(git.at(worktree.path), worktree.copied))


def _conflicts_or_arrival(
    git: Git, worktree: Worktree, basis: Basis, last: Comparison, footprints: TargetFootprints
) -> Compared:
    target, base = basis.target_tip, basis.base
    if target is None or base is None or target == base:
        return Compared(basis)
    if is_readable(worktree):
        if (base, target) not in footprints:
            footprints[base, target] = _footprint_of_target(git, base, target)
        if not footprints[base, target].meets(_footprint_of_work(git.at(worktree.path), base)):
            return Compared(basis)
    elif Path(worktree.path).exists():
        # Git has lost its record of the folder, so what is in there can't be read.
        return Compared(basis)
    elif basis.branch_tip is None:
        return Compared(basis, arrived_in=_arrival_of_deleted_branch(git, worktree, target, last))
    with open_trial(git, worktree) as trial:
        work = trial.all_work(basis.branch_tip)
        assert work
        if basis.may_have_landed and (commit := arrival_of_all(trial, target, work, known=last.arrived_in)):
            return Compared(basis, arrived_in=commit)
        merged = trial.merge(target, work, base_to_name(trial.git, worktree, work, target))
        conflicts = {*merged.conflicts, *_unresolved(git, worktree)}
    return Compared(basis, tuple(sorted(conflicts)[:_CONFLICTS_KEPT]))


def arrival_of_all(trial: TrialMerger, target: str, work: str, *, known: str | None = None) -> str | None:
    """Like `find_arrival` for a snapshot of the worktree, unless that leaves some of the work out."""
    git, worktree = trial.git, trial.worktree
    commit = find_arrival(trial, target, work, known=known)
    if commit is None or (worktree.base and trial.tree_of(work) == trial.tree_of(worktree.base)):
        return None
    # Merging would add nothing either if the work takes back a part of what has arrived.
    base = base_to_name(git, worktree, work, target)
    is_beyond_base = base and trial.tree_of(base) != trial.tree_of(work)
    if is_beyond_base and not find_arrival(trial, target, work, since=base, known=known):
        return None
    # In the middle of a rebase, or on another branch, the files are not all of the work.
    branch_tip = git.commit(f"refs/heads/{worktree.branch}")
    if branch_tip and not git.contains(work, branch_tip) and not find_arrival(trial, target, branch_tip):
        return None
    # Nor does a snapshot hold the files in a submodule or a nested repository.
    changed = uncommitted(git.at(worktree.path), worktree.copied) if is_readable(worktree) else []
    return None if any(Path(worktree.path, path, ".git").exists() for path in changed) else commit


def pushed_work_in(
    git: Git, worktree: Worktree, upstream: Target, pushed: str | None = None
) -> Literal["own", "with_others"] | None:
    """Says whether all the work is upstream: as it is, or as others went on with it up to `pushed`."""
    target = git.commit(upstream.ref)
    with open_trial(git, evolve(worktree, target=upstream)) as trial:
        work = trial.all_work(git.commit(f"refs/heads/{worktree.branch}"))
        if not (target and work):
            return None
        if arrival_of_all(trial, target, work):
            return "own"
        is_continued = pushed and pushed != work and trial.git.contains(pushed, work)
        return "with_others" if pushed and is_continued and find_arrival(trial, target, pushed) else None


def _footprint_of_target(git: Git, base: str, target: str) -> Footprint:
    """Counts what any commit has touched, whether the target has gained it or dropped it since the base."""
    commits = git("rev-list", f"{base}...{target}")
    fields = git.names(
        "diff-tree", "--stdin", "-r", "-m", "--root", "--no-commit-id", *_NAMES, stdin=f"{commits}\n"
    )
    return patches.footprint_of(zip(fields[::2], fields[1::2], strict=True))


def _footprint_of_work(checkout: Git, base: str) -> Footprint:
    """Lists what may have changed, without reading any file's content."""
    fields = checkout.names("diff-index", *_NAMES, base, "--")
    untracked = checkout.names("ls-files", "-z", "--others", "--exclude-standard")
    tracked = zip(fields[::2], fields[1::2], strict=True)
    return patches.footprint_of([*tracked, *(("A", path) for path in untracked)])


def _unresolved(git: Git, worktree: Worktree) -> list[str]:
    """Returns the files that still have the markers of a merge that was begun in the worktree."""
    if not is_readable(worktree):
        return []
    entries = git.at(worktree.path).names("ls-files", "-z", "--unmerged")
    files = {path: Path(worktree.path, path) for path in (entry.split("\t", 1)[1] for entry in entries)}
    return [
        path
        for path, file in files.items()
        if file.is_file() and patches.has_markers(os.fsdecode(file.read_bytes()))
    ]


def _arrival_of_deleted_branch(git: Git, worktree: Worktree, target: str, last: Comparison) -> str | None:
    """Looks for work whose worktree and branch the user has removed, going by what was seen before."""
    if last.arrived_in and git.contains(target, last.arrived_in):
        return last.arrived_in
    if not (last.last_commit and git.commit(last.last_commit)):
        return None
    with open_trial(git, worktree) as trial:
        return arrival_of_all(trial, target, last.last_commit)
