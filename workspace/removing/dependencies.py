"""Takes dependencies and caches out of a worktree that stays. Its set-up runs again before its next use."""

import math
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

# An installer writes one of these in its folder as it finishes.
_INSTALLERS_RECORDS = (
    *(".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"),
    *("lib/*/site-packages/*.dist-info/RECORD", "bin/[Aa]ctivate*"),
)
# The files of one folder of a package are written within so many nanoseconds.
_INSTALLING = 5 * 10**9


@frozen
class ToolFolders:
    folders: list[Path]
    # Those of them that hold packages.
    dependencies: list[Path]
    # Something in them that somebody has made or edited, if there is any.
    own_work: Path | None


def find_tool_folders(git: Git, worktree: Worktree) -> ToolFolders:
    """Returns the worktree's ignored dependencies and caches, but for what came from the user's checkout."""
    tree = git.at(worktree.path)
    set_up_ended = furnishings.set_up_ended_ns(tree) or (worktree.set_up.ended if worktree.set_up else 0)
    copied = {tree.folder / each for path in worktree.copied for each in Path(path).parents}
    # Pi's packages are in .pi, and no set-up would bring those back.
    tops = (tree.folder / path for path in ignored_paths(tree) if ".pi" not in Path(path).parts)
    folders = [folder for top in tops for folder in _tool_folders_at(top) if folder not in copied]
    own_work = (each for folder in folders for each in _own_work_in(folder, set_up_ended))
    return ToolFolders(folders, list(filter(_holds_packages, folders)), next(own_work, None))


def set_aside(git: Git, worktree: Worktree, folders: list[Path], operation_id: str) -> None:
    """Moves each out whole, so that a kill leaves no half of one for an installer to trust."""
    aside = aside_folder(worktree, operation_id)
    aside.mkdir(exist_ok=True)
    if not all(folder.name == "__pycache__" for folder in folders):
        furnishings.note_set_up_at(git.at(worktree.path), furnishings.CLEANED)
    for folder in folders:
        folder.rename(aside / os.urandom(6).hex())


def _tool_folders_at(path: Path) -> Iterator[Path]:
    if path.is_symlink() or not path.is_dir() or (path / ".git").is_dir():
        return
    if is_tool_folder(path):
        yield path
        return
    with suppress(OSError):
        for inner in path.iterdir():
            yield from _tool_folders_at(inner)


def _holds_packages(folder: Path) -> bool:
    return folder.name == "node_modules" or (folder / "pyvenv.cfg").exists()


def _own_work_in(top: Path, set_up_ended: int) -> Iterator[Path]:
    """Yields each repository, and among packages each file that is newer than its installing."""
    records = (each for pattern in _INSTALLERS_RECORDS for each in top.glob(pattern))
    last_install = max((each.lstat().st_mtime_ns for each in records), default=None)
    holds_packages = _holds_packages(top)
    for parent, folders, files in os.walk(top, onerror=_raise):
        if ".git" in folders:
            yield Path(parent)
        # Installers and other tools keep their own notes and caches here.
        is_for_tools = os.path.basename(parent) in ("node_modules", ".pnpm")  # noqa: PTH119
        folders[:] = [
            name
            for name in folders
            if name == ".pnpm" or not (name == "__pycache__" or (is_for_tools and name[0] == "."))
        ]
        if is_for_tools or not holds_packages:
            continue
        statuses = {name: os.lstat(f"{parent}/{name}") for name in files}
        began = min([changed_ns(Path(parent)), *(each.st_ctime_ns for each in statuses.values())])
        installed = (
            set_up_ended if began < set_up_ended else min(began + _INSTALLING, last_install or math.inf)
        )
        yield from (
            Path(parent, name)
            for name, each in statuses.items()
            if each.st_size and each.st_mtime_ns > installed
        )


def _raise(error: OSError) -> None:
    """What can't be read counts as work."""
    raise error
