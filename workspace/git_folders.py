"""Finds git's folders for a checkout by reading its files, which is far quicker than running git."""

import os
from contextlib import suppress
from pathlib import Path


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


def linked_worktrees(repository: Path) -> dict[Path, Path]:
    """Returns git's record of each linked worktree of the repository with this git folder, by its path."""
    found = {}
    for record in repository.glob("worktrees/*"):
        with suppress(OSError):
            named = os.fsdecode((record / "gitdir").read_bytes()).removesuffix("\n")
            found[Path(os.path.normpath(record / named)).parent] = record
    return found
