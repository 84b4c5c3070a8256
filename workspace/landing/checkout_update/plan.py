"""The record of one update of a checkout: which files change, and how each was found."""

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from attrs import asdict, frozen

from ....domain.errors import Code, Refusal
from ....domain.text import one_line
from ...durability import flush
from ...runner import Git


class TargetMoved(Exception):
    """The branch or its checkout is no longer as the update found it, so the merge has to begin again."""


class InTheWay(Refusal):
    def __init__(self, files: Iterable[str], checkout: Path) -> None:
        listed = sorted(files)
        super().__init__(
            f"Nothing was merged: it would overwrite your uncommitted {one_line(', '.join(listed), 600)} "
            f"in {checkout}. Move that aside, or commit it, then merge again.",
            Code.IN_THE_WAY,
            files=listed[:1000],
        )


@frozen
class Update:
    id: str
    branch: str
    before: str
    after: str
    # For the branch's reflog.
    reason: str


@frozen
class Change:
    """What an update does to one path. A version of a file is its mode and object id, as git lists them."""

    path: str
    # None deletes it.
    version: str | None
    # What the index had.
    indexed: str | None
    # The fingerprints of the file that is to go, and of the staged one that is to come. Either may be None.
    outgoing: str | None
    incoming: str | None
    skip_worktree: bool


class Staging:
    """The folder in which an update keeps its plan, the new files, and the old ones once they are out."""

    def __init__(self, checkout: Git, update: Update) -> None:
        self.git = checkout.using("core.fsmonitor=false")
        self.root = checkout.folder
        self.index = checkout.path_of("index")
        # Files are renamed in and out of it, which works only within one file system.
        is_alongside = self.index.parent.stat().st_dev == self.root.stat().st_dev
        self.folder = (self.index.parent if is_alongside else self.root) / f".agent-board-update-{update.id}"
        self.new = self.folder / "new"
        self.old = self.folder / "old"
        self._plan = self.folder / "plan.json"

    def save(self, changes: list[Change]) -> None:
        """Puts the staged files on disk for good, and then the plan, which says that they are complete."""
        files = [self.new / change.path for change in changes if change.incoming]
        flush(
            {
                *files,
                *(folder for file in files for folder in file.parents if folder.is_relative_to(self.new)),
            }
        )
        draft = self._plan.with_suffix(".draft")
        draft.write_text(json.dumps([asdict(change) for change in changes]))
        flush([draft])
        draft.rename(self._plan)
        flush([self.folder, self.folder.parent])

    def load(self) -> list[Change] | None:
        """Returns the plan, or None if nothing is staged."""
        if not self._plan.exists():
            return None
        return [Change(**fields) for fields in json.loads(self._plan.read_text())]

    def forget_plan(self) -> None:
        """Removes the plan. Do so before the folder, where a missing file means that it was swapped."""
        self._plan.unlink(missing_ok=True)


def fingerprint(file: Path) -> str | None:
    """Returns what tells a file from an edited one and survives a rename, or None if no file is there."""
    try:
        status = file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return None if is_folder(file) else f"{status.st_mode:o} {status.st_size} {status.st_mtime_ns}"


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def file_above(root: Path, path: str) -> str | None:
    """Returns the file or symlink that stands where a path needs a folder, if one does."""
    for parent in reversed(Path(path).parents[:-1]):
        if fingerprint(root / parent):
            return str(parent)
    return None


def index_entries(git: Git) -> tuple[dict[str, str], set[str]]:
    """Returns each path's version in the index, and the paths that are marked skip-worktree."""
    versions, skipped = {}, set()
    for entry in git.names("ls-files", "-z", "-t", "--stage"):
        fields, path = entry.split("\t", 1)
        tag, mode, object_id, stage = fields.split()
        if stage != "0":
            raise Refusal(
                f"Nothing was merged: {path} has an unresolved conflict in {git.folder}. Resolve that first.",
                Code.WRONG_STATE,
            )
        versions[path] = f"{mode} {object_id}"
        if tag == "S":
            skipped.add(path)
    return versions, skipped


def index_clashes(versions: Mapping[str, str | None], indexed: Collection[str]) -> set[str]:
    """Returns the user's index entries that these new versions would push out, as a file does a folder.

    Such an entry may be the only copy of something, if its file was deleted after it was staged.
    """
    added = {path for path, version in versions.items() if version and path not in indexed}
    folders = {str(folder) for path in added for folder in Path(path).parents}
    as_folders = tuple(f"{path}/" for path in added & _folders_of(indexed))
    return {path for path in indexed if path in folders or path.startswith(as_folders)} - versions.keys()


def _folders_of(paths: Iterable[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths}
    return parents | {str(folder) for parent in parents for folder in Path(parent).parents}


def differences(git: Git, before: str, after: str) -> dict[str, tuple[str | None, str | None]]:
    """Returns the two versions of each path that differs between two commits or trees."""
    fields = git.names("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, after)
    found = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, status = header.removeprefix(":").split()
        found[path] = (
            None if status == "A" else f"{old_mode} {old_id}",
            None if status == "D" else f"{new_mode} {new_id}",
        )
    return found
