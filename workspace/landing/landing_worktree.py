"""The worktree in which a repository's landings are checked. Each check finds it like a fresh clone.

Only folders that a tool has tagged as its cache stay from one commit to the next, which keeps builds warm.
It is on no branch and never holds anybody's work, so whatever a check leaves in it may be overwritten.
In each function, `git` is at the repository's main checkout.
"""

import hashlib
import os
import time
from pathlib import Path

from ...domain.worktree import Target, Worktree
from .. import furnishings
from ..files import delete_folder, make_folders_writable
from ..hooks import without_hooks
from ..making import filters, registering
from ..making.inherited_config import inherit_config_afresh, way_of_writing
from ..making.mending import git_folder_of, is_registered, source_of
from ..making.seeding import write_left_out
from ..making.stale_locks import unlock_record
from ..making.worktrees import bring_untracked_attributes
from ..own_git.folder import OwnGit
from ..runner import Git, GitFailed
from ..submodules import checked_out_submodules

# This file, in the worktree's git folder, has the `way_of_writing` that its files were written in.
_WRITTEN_AS = "agent-board-written-as"


def planned(path: Path, source: str) -> Worktree:
    """Returns a repository's landing worktree, to be furnished from the checkout `source`."""
    return Worktree(str(path), branch="", base=None, source=source, target=Target(""), status="ready")


def register(git: Git, worktree: Worktree, commit: str) -> None:
    """Makes git's record and an empty folder, unless both are there."""
    if is_registered(worktree):
        return
    for folder in (Path(worktree.path), OwnGit.beside(worktree.path).home):
        delete_folder(folder)
    registering.register(without_hooks(git), Path(worktree.path), git("rev-parse", commit), None)


def move_to(git: Git, worktree: Worktree, commit: str, target: Target) -> None:
    """Gives it a commit's files, and no others but caches.

    Where the user's checkout is sparse, so is this, but it has all that the commit changes on `target`.
    """
    try:
        _move_to(git, worktree, commit, target)
    except (GitFailed, PermissionError):
        make_folders_writable(Path(worktree.path))
        _move_to(git, worktree, commit, target)


def _move_to(git: Git, worktree: Worktree, commit: str, target: Target) -> None:
    tree, own_folder = without_hooks(git.at(worktree.path)), git_folder_of(worktree)
    source = source_of(git, worktree)
    # Only a check that was killed can have left these.
    for lock in own_folder.glob("*.lock"):
        lock.unlink()
    unlock_record(git, Path(worktree.path))
    _follow_users_git(git, worktree)
    before = {path: _cache_key(tree.folder / path) for path in _differing(tree, commit)}
    # A check may have switched to a branch, which the reset would move.
    own = OwnGit.beside(worktree.path)
    registering.put_on(own, commit, None)
    # No branch has the commit yet, and this keeps it from the user's `git gc`.
    registering.in_record(git, own)("update-ref", "--no-deref", "HEAD", commit)
    furnishings.forget_all(tree)
    # A cache may have what was built from a file that has gone.
    has_deletions = tree(
        "diff-index", "--cached", "--name-only", "--no-renames", "--diff-filter=A", commit, "--"
    )
    _remove_untracked(tree, keeps_caches=not has_deletions)
    attributes = bring_untracked_attributes(tree, source)
    filters.write_files(tree, "reset", "--quiet", "--hard", "--no-recurse-submodules")
    furnishings.record_paths(tree, attributes)
    if (own_folder / "info/sparse-checkout").exists():
        write_left_out(tree, _differing(tree, git("rev-parse", target.ref)))
    _reset_submodules(tree)
    for path, key in before.items():
        if key and _cache_key(tree.folder / path) == key:
            time.sleep(max(0, min(1, key[1] + 1.02 - time.time())))
            os.utime(tree.folder / path, follow_symlinks=False)


def let_go(git: Git, worktree: Worktree, target: Target) -> None:
    """Takes the commit that was checked out of the user's `git log --all`."""
    registering.in_record(git, OwnGit.beside(worktree.path))("update-ref", "--no-deref", "HEAD", target.ref)


def edited_files(git: Git, worktree: Worktree) -> dict[str, str]:
    """Returns a digest of each tracked file that differs from the commit."""
    tree = without_hooks(git.at(worktree.path))
    commit = registering.in_record(git, OwnGit.beside(worktree.path))("rev-parse", "HEAD")
    paths = tree.names("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=all", commit, "--")
    return {path: _digest(tree.folder / path) for path in paths}


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""


def _remove_untracked(tree: Git, *, keeps_caches: bool = True) -> None:
    for path in (tree.folder / name for name in tree.names("ls-files", "-z", "--others", "--directory")):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        # uv tags a virtualenv too, which would go on having packages that the commit no longer asks for.
        elif not (keeps_caches and (path / "CACHEDIR.TAG").exists()) or (path / "pyvenv.cfg").exists():
            delete_folder(path)


def _follow_users_git(git: Git, worktree: Worktree) -> None:
    """Empties the worktree and gives it the user's settings, if it is new or their filters have changed."""
    tree, source = without_hooks(git.at(worktree.path)), source_of(git, worktree)
    note, wanted = git_folder_of(worktree) / _WRITTEN_AS, way_of_writing(source)
    if note.exists() and note.read_text() == wanted:
        return
    furnishings.forget_all(tree)
    inherit_config_afresh(tree, source)
    tree("read-tree", "--empty")
    _remove_untracked(tree, keeps_caches=False)
    note.write_text(wanted)


def _reset_submodules(tree: Git) -> None:
    """Undoes what a check did in them. One that is to move does so in the next set-up."""
    for _, inner in checked_out_submodules(tree):
        inner.attempt("reset", "--quiet", "--hard", "--no-recurse-submodules")
        _remove_untracked(inner)
        _reset_submodules(inner)


def _differing(tree: Git, commit: str) -> list[str]:
    return tree.names("diff-index", "-z", "--name-only", "--cached", "--no-renames", commit, "--")


def _cache_key(file: Path) -> tuple[int, int] | None:
    """Returns all that Python and other tools know a source by: its size, and its time in whole seconds.

    If two versions of a file agree in both, a check would run the one that was compiled first.
    """
    if not os.path.lexists(file):
        return None
    status = file.lstat()
    return status.st_size, int(status.st_mtime)
