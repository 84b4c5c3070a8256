"""Measures a store's worktrees, kept files and records, for `doctor`."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from ..domain.disk_use import Removable, landing_folder_names, removable
from ..domain.environment import Environment
from ..domain.errors import Refusal
from ..domain.machines import REPLICAS
from ..domain.text import byte_size, plural
from ..persistence import store
from ..persistence.folders import StoreFolders
from ..persistence.settings import load_settings
from ..pi.folders import worktrees_folder
from ..workspace.disk_use import folders_of, size_of, worktree_of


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
                f"{byte_size(each.bytes):>8}  {Path(*Path(each.path).parts[-2:])}: {each.reason}",
                f"{'':8}  {each.command}",
            )
        ]


def disk_report(root: Path, environment: Environment) -> DiskReport:
    folders, setting = StoreFolders(root), None
    with suppress(Refusal):
        setting = load_settings(root).worktrees
    sessions, _ = store.read_sessions(root)
    trees = _worktree_sizes(folders.trees)
    paths = {session.work.worktree.path for session in sessions if session.work.worktree}
    names = {Path(path).name for path in paths} | landing_folder_names(sessions, root)
    # Outside the store, a folder that none of its sessions has may be another store's.
    outside = {worktrees_folder(environment, root, setting), *(Path(path).parent for path in paths)}
    for parent in outside - {folders.trees}:
        trees |= _worktree_sizes(parent, names)
    kept = {str(each): size_of([each]) for each in folders.all_kept.glob("*/")}
    records = size_of(folders.all_records.glob("*/"))
    # These have no session here, and are no leftovers.
    in_use = (REPLICAS, *store.ids_elsewhere(root))
    found = [each for each in removable(trees, kept, sessions, root) if not each.path.endswith(in_use)]
    summary = f"{byte_size(sum(trees.values()))} in {plural(len(trees), 'worktree')}"
    if kept:
        summary += f", {byte_size(sum(kept.values()))} in kept/"
    if records:
        summary += f", {byte_size(records)} of recorded runs"
    if trees:
        summary += ". `agent-board clean` frees their dependencies and caches"
    if found:
        summary += f". {byte_size(sum(each.bytes for each in found))} could go for good"
    return DiskReport(summary, sum(trees.values()) + sum(kept.values()) + records, found)


def _worktree_sizes(parent: Path, only: Collection[str] | None = None) -> dict[str, int]:
    """Returns the bytes of each worktree in `parent`, or of `only` those with these names."""
    names = {worktree_of(folder.name) for folder in parent.glob("*/")}
    paths = (str(parent / name) for name in names if only is None or name in only)
    return {path: size_of(folders_of(path)) for path in paths}
