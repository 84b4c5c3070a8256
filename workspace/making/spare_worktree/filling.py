"""Makes a spare worktree, with no branch and without running a hook. `git` is at the main checkout."""

import time
from pathlib import Path

from ....domain.worktree import Worktree
from ...files import changed_ns
from ...hooks import without_hooks, without_monitor
from ...runner import Git
from .. import registering, worktrees
from ..mending import source_of
from ..submodule_cloning import fill_submodules
from . import manifest
from .manifest import Manifest, Purpose

# No file has this change time, so a copy that is listed with it counts as out of date.
_IN_DOUBT = -1


def register(git: Git, worktree: Worktree) -> None:
    """Makes git's record and an empty folder, with HEAD detached at the worktree's base."""
    assert worktree.base
    registering.register(without_hooks(without_monitor(git)), Path(worktree.path), worktree.base, None)


def fill(git: Git, worktree: Worktree, purpose: Purpose) -> None:
    """Checks out the files, adds submodules and the user's local files, and last writes the manifest."""
    assert worktree.base
    tree, source = git.at(worktree.path), source_of(git, worktree)
    made = Manifest(purpose, worktree.base, manifest.digest_of_rules(source))
    worktrees.check_out(git, worktree, is_spare=True)
    tree, source = without_monitor(tree), without_monitor(source)
    fill_submodules(tree, source.folder, None)
    hooks, began = source.path_of("hooks"), time.time_ns()
    made.local_files = worktrees.bring_local_files(
        without_hooks(tree), without_hooks(source), hooks, purpose.subfolder
    )
    for path in made.local_files.paths:
        changed = changed_ns(source.folder / path)
        made.originals[path] = changed if changed < began else _IN_DOUBT
    # It may hold nothing that git tracks.
    (tree.folder / purpose.subfolder).mkdir(parents=True, exist_ok=True)
    manifest.write(worktree, made)
