"""Measures the store's worktrees and kept files, for `doctor`."""

import os
import shutil
import subprocess
from pathlib import Path

from attrs import frozen

from ..domain.disk_use import Removable, removable
from ..domain.text import plural
from ..domain.worktree import SIDE_SUFFIX
from ..persistence import store
from ..persistence.folders import StoreFolders

_UNITS = (("GB", 10**9), ("MB", 10**6))


@frozen
class DiskReport:
    summary: str
    bytes: int
    removable: list[Removable]

    def lines(self) -> list[str]:
        """Returns two lines for each thing that could go: what it is, and the command."""
        return [
            line
            for each in self.removable
            for line in (
                f"{_size(each.bytes):>8}  {Path(*Path(each.path).parts[-2:])}: {each.reason}",
                f"{'':8}  {each.command}",
            )
        ]


def disk_report(root: Path) -> DiskReport:
    folders = StoreFolders(root)
    trees, kept = _with_side_folders(_sizes_in(folders.trees)), _sizes_in(folders.all_kept)
    sessions, _ = store.read_sessions(root)
    found = removable(trees, kept, sessions)
    summary = f"{_size(sum(trees.values()))} in {plural(len(trees), 'worktree')}"
    if kept:
        summary += f", and {_size(sum(kept.values()))} in kept/"
    if found:
        summary += f". {_size(sum(each.bytes for each in found))} could go"
    return DiskReport(summary, sum(trees.values()) + sum(kept.values()), found)


def _sizes_in(parent: Path) -> dict[str, int]:
    """Returns the bytes that each folder in `parent` takes. A file with several hard links counts once."""
    names = sorted(folder.name for folder in parent.glob("*/"))
    if not names:
        return {}
    du = shutil.which("du", path=os.defpath) or "du"
    # It fails if a file can't be read or vanishes meanwhile, but still counts the rest.
    counted = subprocess.run([du, "-sk", "--", *names], cwd=parent, capture_output=True, check=False)
    lines = (line.partition("\t") for line in os.fsdecode(counted.stdout).splitlines())
    return {str(parent / name): int(kibibytes) * 1024 for kibibytes, _, name in lines if name in names}


def _with_side_folders(sizes: dict[str, int]) -> dict[str, int]:
    """Counts the folder beside a worktree, which holds its stand-in virtualenv, as part of that worktree."""
    beside = {path + SIDE_SUFFIX for path in sizes}
    return {
        path: size + sizes.get(path + SIDE_SUFFIX, 0) for path, size in sizes.items() if path not in beside
    }


def _size(count: int) -> str:
    for unit, size in _UNITS:
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count / 1000:.0f} kB"
