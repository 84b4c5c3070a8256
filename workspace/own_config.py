"""Reads the git settings in force, and adds some for one of the board's worktrees or for a clone in it."""

import os
from collections.abc import Sequence

from .config_text import config_text, listed_settings
from .durability import flush
from .git_folders import git_folder
from .own_git.folder import OwnGit
from .runner import Git


def read_settings(git: Git, *options: str) -> dict[str, list[str]]:
    """Returns the values of each setting that is in force, with the one that wins last."""
    settings: dict[str, list[str]] = {}
    for key, value in listed_settings(git("config", "--list", "-z", "--includes", *options)):
        settings.setdefault(key, []).append(value)
    return settings


def add_settings(tree: Git, settings: Sequence[tuple[str, str]]) -> None:
    """Adds settings, as keys and values, that outrank the user's in this worktree or submodule."""
    if not settings:
        return
    own = OwnGit.beside(tree.folder)
    file = own.boards_config if own.exists else git_folder(tree.folder) / "config"
    # A setting may be a secret.
    file.touch(0o600)
    with file.open("ab") as opened:
        opened.write(os.fsencode(config_text(settings)))
    flush([file])


def forget_settings(tree: Git) -> None:
    """Drops the settings that hold in this worktree alone: the board's, and those that were made in it."""
    own = OwnGit.beside(tree.folder)
    for file in (own.boards_config, own.folder / "config"):
        file.unlink(missing_ok=True)
