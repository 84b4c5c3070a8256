"""Keeps what a run has merged in from the target, or from its upstream, out of that run's diff."""

from attrs import evolve

from ...domain.session.parts.history import Snapshot
from ...domain.worktree import Worktree
from ..records import snapshots
from ..records.repository import Records
from .base import from_upstream
from .combining import Conflict, merged_tree
from .commits import commits_made_in


def start_of_run(records: Records, worktree: Worktree, before: Snapshot, after: Snapshot) -> Snapshot:
    """Returns the files as they were when a run began, with all that it has taken in from others."""
    git, had = records.git, list(filter(None, [before.head, before.merging]))
    tips = list(filter(None, [after.head, after.merging]))
    if tips == had:
        return before
    target = git.commit(worktree.target.ref)
    shared = target and git.look_up("merge-base", target, *tips)
    start = before
    for commit in filter(None, [shared, *from_upstream(git, worktree, tips)]):
        if any(git.contains(each, commit) for each in had) or commit in commits_made_in(
            git.at(worktree.path)
        ):
            continue
        with records.writing():
            try:
                files = merged_tree(git, start.commit, commit, git.look_up("merge-base", commit, *had))
            except Conflict as conflict:
                # The run's diff then shows how it resolved that.
                files = conflict.tree
            start = evolve(start, commit=snapshots.keep(records, files, after, "With what the run took in"))
        had.append(commit)
    return start
