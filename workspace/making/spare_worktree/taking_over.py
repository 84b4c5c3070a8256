"""Turns a spare into the worktree that registering and checking out would make now.

In each function, `git` is at the repository's main checkout.
"""

import os
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from ....domain.worktree import Worktree
from ... import furnishings
from ...files import changed_ns
from ...hooks import without_hooks
from ...own_git.folder import OwnGit
from ...runner import Git
from .. import filters, pi_resources, registering, worktrees
from ..local_files import LocalFiles
from ..mending import is_intact, source_of
from ..seeding import apply_seed
from . import manifest
from .manifest import Manifest, Purpose


@frozen
class TakenOver:
    # The copies of the user's local files that were made ahead of time, and are still good.
    local_files: LocalFiles
    # The stamp of Pi's resources as a spare Pi found them. None if it may have read what is no longer so.
    seen_by_pi: str | None

    def suits_spare_pi(self, worktree: Worktree, subfolder: str) -> bool:
        """True if a Pi that was started in the spare has loaded just what one would that started now."""
        return self.seen_by_pi == pi_resources.stamp(Path(worktree.path), Path(subfolder))


def take_over(git: Git, worktree: Worktree, tip: str, purpose: Purpose) -> TakenOver | None:
    """Puts the spare on the worktree's new branch, with the files of `tip` and of its seed.

    Returns None if it must be made afresh instead. No branch has been made then.
    """
    tree, source = without_hooks(git.at(worktree.path)), source_of(git, worktree)
    made = manifest.take(worktree)
    if not (made and made.purpose == purpose and is_intact(worktree)):
        return None
    if made.rules != manifest.digest_of_rules(source):
        return None
    moved = _differing(tree, made.commit, tip)
    changed = moved | (_differing(tree, tip, worktree.seed.tree) if worktree.seed else set())
    # Git would neither write the other files again under new attributes, nor remove a submodule's files.
    if ".gitmodules" in changed or any(Path(path).name == ".gitattributes" for path in moved):
        return None

    subfolder = Path(purpose.subfolder)
    is_outdated = any(changed_ns(source.folder / p) != was for p, was in made.originals.items())
    # An extension can import any of the project's files.
    is_pi_misled = is_outdated or (changed and pi_resources.has_code(tree.folder, subfolder))
    seen_by_pi = None if is_pi_misled else pi_resources.stamp(tree.folder, subfolder)
    if is_outdated:
        _remove_copies(tree.folder, made)
    furnishings.begin(tree, target=worktree.target)
    if is_outdated or made.commit != tip:
        filters.write_files(tree, "reset", "--quiet", "--hard", "--no-recurse-submodules", tip)
    if worktree.seed:
        apply_seed(tree, worktree.seed, target=worktree.target)
    worktrees.create_branch(git, worktree, tip)
    own = OwnGit.beside(worktree.path)
    registering.in_record(git, own)("symbolic-ref", "HEAD", f"refs/heads/{worktree.branch}")
    registering.put_on(own, tip, worktree.branch)
    return TakenOver(LocalFiles() if is_outdated else made.local_files.without(changed), seen_by_pi)


def _differing(tree: Git, before: str, after: str) -> set[str]:
    if before == after:
        return set()
    options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    return set(tree.names("diff-tree", *options, before, after))


def _remove_copies(folder: Path, made: Manifest) -> None:
    """Removes the user's local files, with the folders that held nothing else."""
    for path in made.local_files.paths:
        (folder / path).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs((folder / path).parent)
