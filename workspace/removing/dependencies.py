"""Takes dependencies and caches out of a worktree that stays. Its set-up runs again before its next use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from ...domain.worktree import Worktree
from .. import furnishings
from ..files import changed_ns
from ..runner import Git
from ..unseen_files import ignored_paths, is_tool_folder
from .removal import aside_folder

# An installer writes one of these in its folder once it has finished.
_INSTALLERS_RECORDS = (
    *(".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"),
    "lib/*/site-packages/*.dist-info/RECORD",
)


@frozen
class ToolFolders:
    spare: list[Path]
    # For each folder that must stay, a file in it that was edited after it was installed.
    edited: list[Path]


def find_tool_folders(git: Git, worktree: Worktree) -> ToolFolders:
    """Returns the worktree's ignored dependencies and caches, but for what came from the user's checkout."""
    tree = git.at(worktree.path)
    set_up_ended = furnishings.set_up_ended_ns(tree) or (worktree.set_up.ended if worktree.set_up else 0)
    copied = {tree.folder / each for path in worktree.copied for each in Path(path).parents}
    # Pi's packages are in .pi, and no set-up would bring those back.
    tops = (tree.folder / path for path in ignored_paths(tree) if ".pi" not in Path(path).parts)
    folders = [folder for top in tops for folder in _tool_folders_at(top) if folder not in copied]
    edits = {folder: _edited_file(folder, set_up_ended) for folder in folders}
    return ToolFolders([each for each in folders if not edits[each]], list(filter(None, edits.values())))


def set_aside(git: Git, worktree: Worktree, folders: list[Path], operation_id: str) -> None:
    """Moves each out whole, so that a kill leaves no half of one for an installer to trust."""
    aside = aside_folder(worktree, operation_id)
    aside.mkdir(exist_ok=True)
    if not all(folder.name == "__pycache__" for folder in folders):
        furnishings.note_set_up_at(git.at(worktree.path), furnishings.CLEANED)
    for folder in folders:
        folder.rename(aside / os.urandom(6).hex())


def _tool_folders_at(path: Path) -> Iterator[Path]:
    if path.is_symlink() or not path.is_dir() or (path / ".git").exists():
        return
    if is_tool_folder(path):
        yield path
        return
    with suppress(OSError):
        for inner in path.iterdir():
            yield from _tool_folders_at(inner)


def _edited_file(folder: Path, set_up_ended: int) -> Path | None:
    """Returns a file among installed packages that is newer than their last installing, if that is known."""
    if folder.name != "node_modules" and not (folder / "pyvenv.cfg").exists():
        return None
    files = [(file, file.stat(follow_symlinks=False)) for file in _package_files(folder)]
    installs = [each.lstat().st_mtime_ns for pattern in _INSTALLERS_RECORDS for each in folder.glob(pattern)]
    if min([changed_ns(folder), *(status.st_ctime_ns for _, status in files)]) < set_up_ended:
        installs.append(set_up_ended)
    installed = max(installs, default=None)
    return next((Path(file) for file, status in files if installed and status.st_mtime_ns > installed), None)


def _package_files(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Passes over the caches that tools keep among packages."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == "__pycache__" or (entry.name.startswith(".") and entry.name != ".pnpm"):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _package_files(entry.path)
            elif entry.is_file(follow_symlinks=False):
                yield entry
