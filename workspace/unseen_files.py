"""Finds the files in a worktree that git does not show as changes, yet that exist nowhere else.

They are ignored files, and edits to files that git was told not to look at. Neither is in a diff or a
merge, so removing the worktree would destroy them in silence.
"""

import filecmp
import json
import os
from contextlib import suppress
from pathlib import Path

from ..domain.worktree import Worktree
from . import furnishings
from .durability import flush, is_recent
from .files import changed_ns, files_at, names_in, replace_file
from .git_folders import git_folder
from .runner import Git
from .submodules import checked_out_submodules
from .tool_folders import TOOL_FOLDERS

# A folder that holds one of these is a cache or a virtualenv, whatever it is called.
_TOOL_FOLDER_TAGS = ("CACHEDIR.TAG", "pyvenv.cfg")
# In the worktree's git folder, this has the change time of each ignored file that a check has made.
_MADE = "board-made.json"
_BY_PRODUCTS = (".pyc", ".DS_Store", ".egg-info")


def unseen_files(tree: Git, worktree: Worktree, listed: list[str] | None = None) -> list[str]:
    """Returns their paths within the worktree. A folder stands for all that it holds.

    `listed` has its ignored paths outside submodules, if git has just given those.
    """
    sieve = _Sieve(tree.folder, worktree, furnishings.untouched(tree))
    # What was copied in never goes into a merge, even if it has stopped being ignored.
    ignored = {*ignored_paths(tree, listed), *worktree.copied}
    irreplaceable = {
        path
        for entry in ignored
        if not sieve.is_in_tool_folder(Path(entry))
        for path in sieve.irreplaceable(Path(entry))[0]
    }
    return sorted({*map(str, irreplaceable), *hidden_edits(tree)})


def each_ignored_file(tree: Git, worktree: Worktree) -> set[Path]:
    """Returns the ignored files that can't be made again, one by one."""
    sieve = _Sieve(tree.folder, worktree, furnishings.untouched(tree))
    tops = (path for entry in ignored_paths(tree) for path in sieve.irreplaceable(Path(entry))[0])
    return {file.relative_to(tree.folder) for top in tops for file in files_at(tree.folder / top)}


def note_made_since(tree: Git, worktree: Worktree, before: set[Path]) -> None:
    """Has the ignored files that a check has added to those `before` count as ones that can be made again."""
    if new := each_ignored_file(tree, worktree) - before:
        made = {path: time for path, time in _made(tree.folder).items() if changed_ns(tree.folder / path)}
        made |= {str(path): changed_ns(tree.folder / path) for path in new}
        replace_file(git_folder(tree.folder) / _MADE, json.dumps(made))


def flush_ignored_files(tree: Git) -> None:
    """No record has them, so after a power cut nothing could restore them."""
    tops = (tree.folder / path for path in ignored_paths(tree))
    files = (file for top in tops if not is_made_by_tools(top) for file in files_at(top))
    flush(filter(is_recent, files))


def _made(root: Path) -> dict[str, int]:
    with suppress(OSError, ValueError):
        return dict(json.loads((git_folder(root) / _MADE).read_bytes()))
    return {}


def is_made_by_tools(path: Path) -> bool:
    """True for a cache, a folder of dependencies or the like, which can be made again."""
    return path.name.endswith(_BY_PRODUCTS) or is_tool_folder(path)


def is_tool_folder(path: Path) -> bool:
    return path.name in TOOL_FOLDERS or any(map(os.path.isfile, (path / tag for tag in _TOOL_FOLDER_TAGS)))


def ignored_paths(tree: Git, listed: list[str] | None = None) -> list[str]:
    if listed is None:
        entries = tree.names("status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal")
        listed = [entry[3:].rstrip("/") for entry in entries if entry.startswith("!! ")]
    paths = _with_self_ignoring_folders(tree.folder, set(listed))
    for folder, submodule in checked_out_submodules(tree):
        paths += [f"{folder}/{path}" for path in ignored_paths(submodule)]
    return paths


def _with_self_ignoring_folders(root: Path, paths: set[str]) -> list[str]:
    """Of a folder that ignores itself, as uv's virtualenvs and pytest's cache do, git lists the entries."""
    for folder in [path.removesuffix("/.gitignore") for path in paths if path.endswith("/.gitignore")]:
        entries = {f"{folder}/{name}" for name in names_in(root / folder)}
        if entries <= paths and is_tool_folder(root / folder):
            paths = paths - entries | {folder}
    return sorted(paths)


def hidden_edits(tree: Git) -> list[str]:
    """Returns the edited files that are marked assume-unchanged or skip-worktree."""
    # `ls-files -v` tags the first kind with a lower-case letter, and the second with S.
    marked = [
        entry[2:]
        for entry in tree.names("ls-files", "-v", "-z")
        if (entry[0].islower() or entry[0] == "S") and os.path.lexists(tree.folder / entry[2:])
    ]
    edited: list[str] = []
    if marked:
        with tree.scratch_index() as scratch:
            for unmark in ("--no-assume-unchanged", "--no-skip-worktree"):
                scratch("update-index", unmark, "-z", "--stdin", stdin="\0".join(marked))
            edited += set(scratch.names("diff", "--name-only", "-z", "--no-renames")) & set(marked)
    for folder, submodule in checked_out_submodules(tree):
        edited += [f"{folder}/{path}" for path in hidden_edits(submodule)]
    return edited


class _Sieve:
    """Tells what can be made again from what can't, among the ignored files of one worktree."""

    def __init__(self, root: Path, worktree: Worktree, furnished: set[str]) -> None:
        self._furnished = furnished
        self._root = root
        self._source = Path(worktree.source)
        self._set_up = worktree.set_up
        self._made = _made(root)

    def is_in_tool_folder(self, path: Path) -> bool:
        return any(is_made_by_tools(self._root / each) for each in path.parents[:-1])

    def irreplaceable(self, path: Path) -> tuple[list[Path], bool]:
        """Returns what must be kept at or under an ignored path, and whether that is all that is there."""
        file = self._root / path
        if not os.path.lexists(file):
            return [], True
        if is_made_by_tools(file):
            return [], False
        if file.is_symlink() or not file.is_dir():
            return ([], False) if self._is_replaceable(path) else ([path], True)
        inside = [self.irreplaceable(path / entry.name) for entry in file.iterdir()]
        kept = [each for paths, _ in inside for each in paths]
        if kept and os.path.lexists(file / ".git"):
            # A repository is of no use with a part missing.
            return [path], True
        is_whole = all(whole for _, whole in inside)
        return [path] if kept and is_whole else kept, is_whole

    def _is_replaceable(self, path: Path) -> bool:
        """True if the file is as set-up or a check made it, or the checkout has the same."""
        file, original = self._root / path, self._source / path
        if self._set_up and self._set_up.began <= file.lstat().st_ctime_ns < self._set_up.ended:
            return True
        if str(path) in self._furnished or self._made.get(str(path)) == file.lstat().st_ctime_ns:
            return True
        if file.is_symlink():
            return file.readlink() == original
        # Sockets and pipes hold nothing.
        return not file.is_file() or (original.is_file() and filecmp.cmp(file, original, shallow=False))
