"""Keeps a set-up that runs again in a worktree from overwriting the work that is there by now.

The work is copied beside the worktree's git folder first, and whatever the set-up changed is put back. A copy
that a kill has left is put back before the next is made. A change may as well be the user's, so whatever is
replaced, or is taken for the set-up's doing, is saved in the folder `keep`, which is made only if needed.
"""

import filecmp
import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ...domain.worktree import Worktree
from ..checkouts import uncommitted
from ..durability import flush
from ..files import delete_folder, files_at, replace_file
from ..own_git.folder import OwnGit
from ..packages import edited_packages
from ..runner import Git
from ..tool_folders import TOOL_FOLDERS
from ..unseen_files import unseen_files


def copy_work(tree: Git, worktree: Worktree) -> None:
    """Copies what is uncommitted, and the ignored files that can't be made again."""
    folder = _folder(worktree)
    tops = {*uncommitted(tree, worktree.copied), *unseen_files(tree, worktree)}
    paths = _copy(tree, tops, folder / "files")
    # Last, as it says that the copy is whole. A path with no copy is one that the session has deleted.
    replace_file(folder / "paths.json", json.dumps(paths))


def keep_edited_packages(tree: Git, worktree: Worktree, keep: Path) -> None:
    """These are not put back, as the set-up may install another version of the package."""
    _copy(tree, edited_packages(tree, worktree), keep)


def keep_changes(tree: Git, paths: Iterable[str], keep: Path) -> None:
    """Saves files that git shows as changed by the set-up, though no earlier set-up changed them."""
    _copy(tree, (path for path in paths if TOOL_FOLDERS.isdisjoint(Path(path).parts)), keep)


def restore_work(tree: Git, worktree: Worktree, keep: Path) -> None:
    """Puts back and deletes any copy."""
    folder = _folder(worktree)
    listing = folder / "paths.json"
    for path in json.loads(listing.read_bytes()) if listing.exists() else ():
        copy, file = folder / "files" / path, tree.folder / path
        if _are_same(copy, file):
            continue
        if file.is_symlink() or file.is_file():
            (keep / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, keep / path)
            flush([keep / path])
        if os.path.lexists(copy):
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(copy, file, follow_symlinks=False)
            flush([file])
    listing.unlink(missing_ok=True)
    delete_folder(folder)


def _copy(tree: Git, tops: Iterable[str], destination: Path) -> list[str]:
    """Copies the files at or under these paths, and returns the path of each, even if it is missing."""
    paths = [str(file.relative_to(tree.folder)) for top in tops for file in files_at(tree.folder / top)]
    for path in paths:
        if (file := tree.folder / path).is_symlink() or file.is_file():
            (destination / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, destination / path, follow_symlinks=False)
    flush(files_at(destination))
    return paths


def _folder(worktree: Worktree) -> Path:
    return OwnGit.beside(worktree.path).home / "guarded"


def _are_same(copy: Path, file: Path) -> bool:
    if copy.is_symlink() or file.is_symlink():
        return copy.is_symlink() and file.is_symlink() and copy.readlink() == file.readlink()
    return copy.is_file() and file.is_file() and filecmp.cmp(copy, file, shallow=False)
