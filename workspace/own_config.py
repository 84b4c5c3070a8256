"""Git settings that hold in one worktree alone.

They are in a file in git's record of the worktree, so they go with it. The repository's config includes that
file on a condition that only this worktree meets. Git's own `extensions.worktreeConfig` is used where it is
on already. We never turn it on, as some tools then refuse to open the repository.
"""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .confinement.own_git import BOARDS_CONFIG, is_own_git
from .git_folders import git_folder
from .runner import Git, GitFailed

# The status of `git config` when its file is locked, and how often and how many seconds apart it is tried.
_COULD_NOT_LOCK, _TRIES, _PAUSE = 255, 60, 0.05


def read_settings(git: Git, *options: str) -> dict[str, list[str]]:
    """Returns the values of each setting that is in force, with the one that wins last."""
    settings: dict[str, list[str]] = {}
    for entry in git.names("config", "--list", "-z", "--includes", *options):
        key, has_value, value = entry.partition("\n")
        settings.setdefault(key, []).append(value if has_value else "true")
    return settings


def append_settings(config_file: Path, settings: Sequence[tuple[str, str]]) -> None:
    with config_file.open("ab") as file:
        file.write(os.fsencode("".join(_line(key, value) for key, value in settings)))


def add_settings(tree: Git, settings: Sequence[tuple[str, str]]) -> None:
    """Adds settings, as keys and values, that outrank the user's in this worktree."""
    if not settings:
        return
    record = git_folder(tree.folder)
    # A setting may be a secret.
    (record / BOARDS_CONFIG).touch(0o600)
    append_settings(record / BOARDS_CONFIG, settings)
    if is_own_git(record):
        # A confined worktree's config includes the file from the start.
        return
    # In a clone of its own, such as a submodule, --worktree means its whole config.
    is_own_clone = not (record / "commondir").exists()
    if is_own_clone or tree.look_up("config", "--type=bool", "extensions.worktreeConfig") == "true":
        tree("config", "--worktree", "--replace-all", "include.path", BOARDS_CONFIG, f"^{BOARDS_CONFIG}$")
        return
    place = f"worktrees/{record.name}"
    _write_shared_config(tree, f"includeIf.gitdir:./{place}.path", f"{place}/{BOARDS_CONFIG}")


def forget_settings(tree: Git) -> None:
    """Drops the settings that hold in this worktree alone: ours, and those that git copied into it."""
    record = git_folder(tree.folder)
    ((record.parent if is_own_git(record) else record) / "config.worktree").unlink(missing_ok=True)
    # It is emptied, not deleted, as confinement mounts it.
    if (record / BOARDS_CONFIG).exists():
        (record / BOARDS_CONFIG).write_bytes(b"")


def forget_removed(git: Git) -> None:
    """Takes the includes for worktrees that have gone out of the repository's config."""
    found = git.look_up(
        "config", "--local", "-z", "--get-regexp", r"^includeif\.gitdir:\./", f"/{BOARDS_CONFIG}$"
    )
    for entry in filter(None, (found or "").split("\0")):
        key, path = entry.split("\n", 1)
        if not git.path_of(path).exists():
            with suppress(GitFailed):
                _write_shared_config(git, "--unset-all", key)


def _write_shared_config(git: Git, *arguments: str) -> None:
    """Runs `git config`, and tries again while another git holds the file, as git itself does not wait."""
    for _ in range(_TRIES):
        status, _, _ = git.attempt("config", "--local", *arguments)
        if status != _COULD_NOT_LOCK:
            break
        time.sleep(_PAUSE)
    if status:
        git("config", "--local", *arguments)


def _line(key: str, value: str) -> str:
    """Returns one setting as git's config files spell it."""
    section, *middle, name = key.split(".")
    subsection = f" {_quoted('.'.join(middle))}" if middle else ""
    return f"[{section}{subsection}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'
