"""Tries merges of a worktree's files as they are, leaving no trace in its index or in the repository."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import frozen

from ...domain.worktree import Worktree
from ..checkouts import stage_readable
from ..hooks import without_hooks
from ..making.mending import is_readable
from ..own_git.folder import OwnGit
from ..runner import OWN_IDENTITY, Git
from .combining import Conflict, lost_base, merged_tree

_SETTINGS = ("core.fsync=none", "merge.conflictStyle=diff3")


@frozen
class TrialMerge:
    # Conflicts are in it with their markers.
    tree: str
    conflicts: tuple[str, ...]


class TrialMerger:
    """Git with an object folder of its own, so that the files, trees and commits it makes are thrown away."""

    def __init__(self, git: Git, scratch: Path, worktree: Worktree) -> None:
        self._scratch = scratch
        self.worktree = worktree
        self.git = self._in_scratch(git)

    def snapshot(self, folder: str | Path) -> str:
        """Returns a commit with all that is in the worktree's folder, as a merge would first make it."""
        checkout = self.git.at(folder)
        head, head_tree = checkout("rev-parse", "HEAD", "HEAD^{tree}").split()
        _, being_merged, _ = checkout.attempt("rev-parse", "--quiet", "--verify", "MERGE_HEAD")
        index = shutil.copy2(checkout.path_of("index"), self._scratch / "index")
        staging = self._in_scratch(checkout).using(GIT_INDEX_FILE=str(index))
        stage_readable(staging, self.worktree.copied)
        tree = staging("write-tree")
        if being_merged:
            return self._commit(tree, head, being_merged)
        return head if tree == head_tree else self._commit(tree, head)

    def all_work(self, branch_tip: str | None) -> str | None:
        """Returns a snapshot of the worktree, or `branch_tip` if its folder is gone."""
        return self.snapshot(self.worktree.path) if is_readable(self.worktree) else branch_tip

    def merge(self, target: str, work: str, base: str | None) -> TrialMerge:
        """Merges the work into the target. With `base`, only the changes since that count."""
        try:
            return TrialMerge(merged_tree(self.git, target, work, base), ())
        except Conflict as conflict:
            return TrialMerge(conflict.tree, tuple(conflict.files))

    def lost_base(self, target: str, work: str) -> str | None:
        return lost_base(self.git, target, work, self.worktree.base)

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def _commit(self, tree: str, *parents: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", "--no-gpg-sign", *options, "-m", "Trial", tree)

    def _in_scratch(self, git: Git) -> Git:
        return without_hooks(git).using(
            *_SETTINGS, GIT_OBJECT_DIRECTORY=str(self._scratch / "objects"), **OWN_IDENTITY
        )


@contextmanager
def open_trial(git: Git, worktree: Worktree) -> Iterator[TrialMerger]:
    """Yields a merger for a worktree. `git` is at the main checkout, whose attributes govern merges."""
    with tempfile.TemporaryDirectory(prefix="agent-board-trial-") as scratch:
        alternates = Path(scratch, "objects/info/alternates")
        alternates.parent.mkdir(parents=True)
        own = OwnGit.beside(worktree.path).folder / "objects"
        borrowed = [git.path_of("objects"), *filter(Path.is_dir, [own])]
        alternates.write_bytes(os.fsencode("".join(f"{folder}\n" for folder in borrowed)))
        yield TrialMerger(git, Path(scratch), worktree)
