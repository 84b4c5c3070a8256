"""Finds git's folders for a checkout by reading its files, which is far quicker than running git."""

import os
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
