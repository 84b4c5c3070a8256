"""Finds a worktree's dependencies and caches, and what somebody has edited or added among its packages.

A file counts as installed if it is no newer than the set-up, or than the install that brought its package.
"""

import csv
import math
import os
import stat
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from ..domain.worktree import Worktree
from . import furnishings
from .runner import Git
from .unseen_files import ignored_paths, is_tool_folder

# npm, pnpm and Yarn write one of these in node_modules as they finish.
_INSTALLERS_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
# An install is over once it has written no file for so many nanoseconds.
_PAUSE = 5 * 10**9

_Statuses = Mapping[str, os.stat_result]


def tool_folders(tree: Git, worktree: Worktree, listed: list[str] | None = None) -> list[Path]:
    """Returns the ignored dependencies and caches, but for what came from the user's checkout.

    `listed` has the ignored paths outside submodules, if git has just given those.
    """
    copied = {tree.folder / each for path in worktree.copied for each in Path(path).parents}
    # Pi's packages are in .pi, and no set-up would bring those back.
    tops = (tree.folder / path for path in ignored_paths(tree, listed) if ".pi" not in Path(path).parts)
    return [folder for top in tops for folder in _tool_folders_at(top) if folder not in copied]


def holds_packages(folder: Path) -> bool:
    return folder.name == "node_modules" or (folder / "pyvenv.cfg").exists()


def edited_packages(tree: Git, worktree: Worktree, listed: list[str] | None = None) -> list[str]:
    """Returns the paths, within the worktree, of the work among its packages."""
    return work_in(tree, worktree, list(filter(holds_packages, tool_folders(tree, worktree, listed))))


def work_in(tree: Git, worktree: Worktree, folders: list[Path]) -> list[str]:
    """Returns the paths of the repositories in these folders, and of the edits among their packages."""
    set_up_ended = furnishings.set_up_ended_ns(tree) or (worktree.set_up.ended if worktree.set_up else 0)
    found = (path for folder in folders for path in _work_in(folder, set_up_ended))
    return sorted(os.path.relpath(path, tree.folder) for path in found)


def _tool_folders_at(path: Path) -> Iterator[Path]:
    if path.is_symlink() or not path.is_dir() or (path / ".git").is_dir():
        return
    if is_tool_folder(path):
        yield path
        return
    with suppress(OSError):
        for inner in path.iterdir():
            yield from _tool_folders_at(inner)


def _work_in(top: Path, set_up_ended: int) -> Iterator[str]:
    has_packages, statuses = holds_packages(top), dict[str, os.stat_result]()
    for parent, folders, files in os.walk(top, onerror=_raise):
        if ".git" in folders:
            yield parent
            folders.clear()
            continue
        # Installers and other tools keep their own notes and caches here.
        is_for_tools = parent.endswith(("/node_modules", "/.pnpm"))
        folders[:] = [
            name
            for name in folders
            if name == ".pnpm" or not (name == "__pycache__" or (is_for_tools and name[0] == "."))
        ]
        if has_packages and not is_for_tools:
            # With the folder itself, which may show when a package began whose only file was edited.
            statuses |= {(path := f"{parent}/{name}"): os.lstat(path) for name in ("", *files)}
    late = [
        path
        for path, each in statuses.items()
        if each.st_mtime_ns > set_up_ended and each.st_size and not stat.S_ISDIR(each.st_mode)
    ]
    if late:
        is_javascript = top.name == "node_modules"
        installed = _by_package(top, statuses, set_up_ended) if is_javascript else _by_record(top, statuses)
        yield from (path for path in late if statuses[path].st_mtime_ns > installed[path])


def _by_package(top: Path, statuses: _Statuses, set_up_ended: int) -> Mapping[str, float]:
    """Returns when the install of each file's package ended. No installer of JavaScript lists the files."""
    records = (top / name for name in _INSTALLERS_RECORDS)
    last_install = max((each.lstat().st_mtime_ns for each in records if each.exists()), default=math.inf)
    times = sorted(each.st_ctime_ns for each in statuses.values())
    pauses = [time for time, following in pairwise([*times, math.inf]) if following - time > _PAUSE]
    began: dict[str, int] = {}
    for path, each in statuses.items():
        package = _package_of(path)
        began[package] = min(began.get(package, each.st_ctime_ns), each.st_ctime_ns)
    ended = {
        package: set_up_ended if time < set_up_ended else min(pauses[bisect_left(pauses, time)], last_install)
        for package, time in began.items()
    }
    return {path: ended[_package_of(path)] for path in statuses}


def _package_of(path: str) -> str:
    above, _, within = path.rpartition("/node_modules/")
    return "/".join((above, *within.split("/")[: 2 if within.startswith("@") else 1]))


def _by_record(top: Path, statuses: _Statuses) -> Mapping[str, float]:
    """Returns when each file of a virtualenv was installed. A package's RECORD is written last."""
    # No RECORD lists the files that came with the virtualenv itself.
    installed = dict.fromkeys(statuses, (top / "pyvenv.cfg").lstat().st_mtime_ns + _PAUSE)
    records = top.glob("lib/*/site-packages/*.dist-info/RECORD")
    for written, record in sorted((each.lstat().st_mtime_ns, each) for each in records):
        for name, *_ in filter(None, csv.reader(os.fsdecode(record.read_bytes()).splitlines())):
            installed[os.path.normpath(record.parents[1] / name)] = written
    return installed


def _raise(error: OSError) -> None:
    """What can't be read counts as work."""
    raise error
