"""Lists the files and folders that an @ can name in a directory."""

import os
import subprocess
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress

import trio

from ..domain.environment import without_git_location
from ..domain.text import printable

# Beyond this many the deepest paths are left out, which keeps a search within a few milliseconds.
MOST_PATHS = 100_000
_PATIENCE_SECONDS = 10
# With the monitor off this starts no hook, filter or other program, so a confined worktree is safe to list.
_LIST = ("-c", "core.fsmonitor=false", "ls-files", "-z", "-t", "-cdo", "--exclude-standard")
# Nor may git fetch what a partial clone lacks, as that would run whichever program its config names.
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "none"}
# Git's tag for a tracked file that is no longer there.
_DELETED = "R "
# Outside git nothing says what to ignore. These folders are offered, as hidden ones are, but not entered.
_NOT_ENTERED = ("node_modules", "__pycache__", "venv")


async def paths_in(directory: str, variables: Mapping[str, str]) -> list[str]:
    """Returns the paths below a directory, nearest first. A folder ends in a slash."""
    listing = await _ask_git(directory, variables)
    return await trio.to_thread.run_sync(
        lambda: _nearest_first(_paths_in(listing) or _walk(directory)), abandon_on_cancel=True
    )


async def _ask_git(directory: str, variables: Mapping[str, str]) -> bytes:
    """Returns git's list of tracked and untracked files, or nothing if it has none or takes too long."""
    with suppress(OSError, ValueError, subprocess.CalledProcessError), trio.move_on_after(_PATIENCE_SECONDS):
        done = await trio.run_process(
            ["git", "-C", directory, *_LIST],
            env=without_git_location(variables) | _NO_FETCH,
            capture_stdout=True,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        return done.stdout
    return b""


def _paths_in(listing: bytes) -> set[str]:
    """Returns the files in git's list that exist, and the folders that lead to them."""
    entries = os.fsdecode(listing).split("\0")[:-1]
    deleted = {entry[2:] for entry in entries if entry.startswith(_DELETED)}
    paths = {entry[2:] for entry in entries} - deleted
    for path in list(paths):
        while (path := path.rpartition("/")[0]) and f"{path}/" not in paths:
            paths.add(f"{path}/")
    return paths


def _walk(directory: str) -> list[str]:
    """Returns the paths below a directory, level by level, without following links."""
    paths: list[str] = []
    folders = deque([""])
    while folders and len(paths) < MOST_PATHS:
        folder = folders.popleft()
        with suppress(OSError, ValueError), os.scandir(f"{directory}/{folder}") as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                paths.append(f"{folder}{entry.name}/" if is_folder else folder + entry.name)
                if is_folder and not entry.name.startswith(".") and entry.name not in _NOT_ENTERED:
                    folders.append(paths[-1])
    return paths


def _nearest_first(paths: Iterable[str]) -> list[str]:
    """Orders paths by depth, then by name, with a level's hidden ones last."""
    levels: dict[tuple[int, bool], list[str]] = {}
    for path in filter(_can_be_typed, paths):
        is_hidden = path.startswith(".") or "/." in path
        levels.setdefault((path.count("/", 0, -1), is_hidden), []).append(path)
    return [path for level in sorted(levels) for path in sorted(levels[level])][:MOST_PATHS]


def _can_be_typed(path: str) -> bool:
    """Returns False for a name with a control character or with bytes that are not text."""
    return path.isprintable() or (printable(path) == path and "\n" not in path and "\t" not in path)
