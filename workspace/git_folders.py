"""Finds git's folders for a checkout by reading its files, which is far quicker than running git."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from .files import names_in


def git_folder(checkout: Path) -> Path:
    """Returns the folder with a checkout's own HEAD and index."""
    pointer = checkout / ".git"
    if not pointer.is_file():
        return pointer
    return (checkout / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()).resolve()


def shared_git_folder(checkout: Path) -> Path:
    """Returns the folder with the objects and refs that a checkout shares with its repository's others."""
    own = git_folder(checkout)
    pointer = own / "commondir"
    return own / os.fsdecode(pointer.read_bytes()).strip() if pointer.is_file() else own


def linked_worktrees(repository: Path, except_for: Collection[str] = ()) -> dict[Path, Path]:
    """Returns git's record of each linked worktree of the repository with this git folder, by its path.

    Records with a name in `except_for` are not read.
    """
    found = {}
    for name in names_in(repository / "worktrees").difference(except_for):
        record = repository / "worktrees" / name
        with suppress(OSError):
            named = os.fsdecode((record / "gitdir").read_bytes()).removesuffix("\n")
            found[Path(os.path.normpath(record / named)).parent] = record
    return found
