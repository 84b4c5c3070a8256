"""Measures a store's worktrees, kept files and records, for `doctor`."""

import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from ..domain.disk_use import Removable, landing_folder_names, removable
from ..domain.environment import Environment
from ..domain.errors import Refusal
from ..domain.machines import REPLICAS
from ..domain.text import plural
from ..domain.worktree import GIT_SUFFIX, LUGGAGE_SUFFIX, SIDE_SUFFIX
from ..persistence import store
from ..persistence.folders import StoreFolders
from ..persistence.settings import load_settings
from ..pi.folders import worktrees_folder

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


def disk_report(root: Path, environment: Environment) -> DiskReport:
    folders, setting = StoreFolders(root), None
    with suppress(Refusal):
        setting = load_settings(root).worktrees
    sessions, _ = store.read_sessions(root)
    trees = _with_side_folders(_sizes_in(folders.trees))
    paths = {session.work.worktree.path for session in sessions if session.work.worktree}
    names = {Path(path).name for path in paths} | landing_folder_names(sessions, root)
    # Outside the store, a folder that none of its sessions has may be another store's.
    outside = {worktrees_folder(environment, root, setting), *(Path(path).parent for path in paths)}
    for parent in outside - {folders.trees}:
        trees |= _with_side_folders(_sizes_in(parent, names))
    kept, records = _sizes_in(folders.all_kept), sum(_sizes_in(folders.all_records).values())
    # These have no session here, and are no leftovers.
    in_use = (REPLICAS, *store.ids_elsewhere(root))
    found = [each for each in removable(trees, kept, sessions, root) if not each.path.endswith(in_use)]
    summary = f"{_size(sum(trees.values()))} in {plural(len(trees), 'worktree')}"
    if kept:
        summary += f", {_size(sum(kept.values()))} in kept/"
    if records:
        summary += f", {_size(records)} of recorded runs"
    if found:
        summary += f". {_size(sum(each.bytes for each in found))} could go"
    return DiskReport(summary, sum(trees.values()) + sum(kept.values()) + records, found)


def _sizes_in(parent: Path, only: Collection[str] | None = None) -> dict[str, int]:
    """Returns the bytes that each folder in `parent` takes. A file with several hard links counts once.

    With `only`, it measures just the worktrees of those names, and the folders beside them.
    """
    names = sorted(folder.name for folder in parent.glob("*/"))
    names = [name for name in names if only is None or _worktree_of(name) in only]
    if not names:
        return {}
    du = shutil.which("du", path=os.defpath) or "du"
    # It fails if a file can't be read or vanishes meanwhile, but still counts the rest.
    counted = subprocess.run([du, "-sk", "--", *names], cwd=parent, capture_output=True, check=False)
    lines = (line.partition("\t") for line in os.fsdecode(counted.stdout).splitlines())
    return {str(parent / name): int(kibibytes) * 1024 for kibibytes, _, name in lines if name in names}


def _with_side_folders(sizes: dict[str, int]) -> dict[str, int]:
    """Counts the folders beside a worktree, with its git and its stand-in virtualenv, as part of it."""
    totals: Counter[str] = Counter()
    for path, size in sizes.items():
        totals[_worktree_of(path)] += size
    return dict(totals)


def _worktree_of(path: str) -> str:
    return path.removesuffix(SIDE_SUFFIX).removesuffix(GIT_SUFFIX).removesuffix(LUGGAGE_SUFFIX)


def _size(count: int) -> str:
    for unit, size in _UNITS:
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count / 1000:.0f} kB"
