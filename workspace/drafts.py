"""Rewrites a worktree's files by renaming drafts, so that a full disk or a failing filter harms none."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .durability import flush
from .files import delete_folder, files_at
from .git_folders import git_folder
from .runner import Git


@contextmanager
def drafts(tree: Git, paths: Iterable[str]) -> Iterator[Path]:
    """Yields a folder, on the worktree's disk, that has these files as its index would have them written."""
    folder = git_folder(tree.folder) / "board-drafts"
    delete_folder(folder)
    folder.mkdir()
    try:
        options = (f"--prefix={folder}/", "--ignore-skip-worktree-bits", "-z", "--stdin")
        tree("checkout-index", *options, stdin="\0".join(paths))
        yield folder
    finally:
        delete_folder(folder)


def put_in_place(folder: Path, worktree: Path, paths: list[str]) -> None:
    """Gives each path its draft from `folder`, or removes the file if it has none."""
    flush(files_at(folder))
    written = [path for path in paths if (folder / path).is_symlink() or (folder / path).is_file()]
    for path in set(paths).difference(written):
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            (worktree / path).unlink()
        with suppress(OSError):
            os.removedirs((worktree / path).parent)
    for path in written:
        (worktree / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).replace(worktree / path)
