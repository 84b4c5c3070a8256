"""Removes the lock files that git left when it was killed outright or the power went.

Git never does this itself, as it can't tell whose a lock is. Here a lock counts as stale only if it stays
unchanged for a moment, and no git that is old enough to have made it runs in the repository.
"""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ...domain.worktree import Worktree
from ..git_folders import git_folder, shared_git_folder
from ..process_faults import UNREADABLE
from ..runner import Git
from .mending import git_folder_of, is_intact, mend
from .registering import record_of

# Where refs are kept in a reftable, git locks this one file to move any of them.
_REFTABLE = "reftable/tables.list"
# Long enough for a program that is not git, such as an editor, to finish with a lock.
_MOMENT = 0.3
# How long to wait for the user's own git commands to end.
_PATIENCE = 5.0
# The system knows when a process started only to about a second.
_START_TIME_ERROR = 2.0


def mend_and_unlock(git: Git, worktree: Worktree) -> None:
    """Readies a worktree for the board's own git commands, as the session's git may have been killed.

    It clears only the locks of the worktree and of its branch.
    """
    mend(git, worktree)
    if is_intact(worktree):
        _clear(git, _files_of_worktree(git, worktree), [Path(worktree.path), git.folder])


def clear_stale_locks(git: Git, worktree: Worktree, target_checkout: str | None) -> None:
    """Clears all that an interrupted making, merge or purge of this worktree can have left."""
    files = _files_of_worktree(git, worktree) + _files_of_record(git, Path(worktree.path))
    names = ("packed-refs", "config", worktree.target.ref)
    files += [shared_git_folder(git.folder) / name for name in names]
    if target_checkout:
        checkout = git.at(target_checkout)
        files += [git_folder(checkout.folder) / name for name in ("HEAD", "ORIG_HEAD", _REFTABLE)]
        # A merge's own lock on the index says whose it is, unless the kill came before it could.
        index = checkout.path_of("index")
        if _lock_of(index).exists() and not _lock_of(index).stat().st_size:
            files.append(index)
    _clear(git, files, [Path(worktree.path), git.folder, Path(target_checkout or git.folder)])


def unlock_record(git: Git, folder: Path) -> None:
    """Clears the locks in the repository's record of a worktree. With one left, the user's `git gc` fails."""
    _clear(git, _files_of_record(git, folder), [folder, git.folder])


def _files_of_record(git: Git, folder: Path) -> list[Path]:
    """The lock on its index is not among these, as that is there on purpose."""
    record = record_of(git, folder)
    return [record / "HEAD", record / _REFTABLE] if record else []


def _files_of_worktree(git: Git, worktree: Worktree) -> list[Path]:
    files = [shared_git_folder(git.folder) / name for name in (f"refs/heads/{worktree.branch}", _REFTABLE)]
    if is_intact(worktree):
        own_folder = git_folder_of(worktree)
        names = ("index", "HEAD", "ORIG_HEAD", "config", "packed-refs", f"refs/heads/{worktree.branch}")
        files += [own_folder / name for name in names]
    return files


def _lock_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.lock")


def _clear(git: Git, files: list[Path], checkouts: list[Path]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while (locks := _locks_of(files)) and time.monotonic() < deadline:
        git.leash.check()
        time.sleep(_MOMENT)
        starts = _start_times_of_gits(checkouts)
        for lock, changed in locks & _locks_of(files):
            made = changed - _clock_lead(lock.parent) if starts else changed
            if all(start > made + _START_TIME_ERROR for start in starts):
                if lock.name == "packed-refs.lock":
                    # Git writes this under the lock, and fails if it is there already.
                    lock.with_suffix(".new").unlink(missing_ok=True)
                lock.unlink(missing_ok=True)


def _clock_lead(folder: Path) -> float:
    """Returns the seconds by which a folder's clock is ahead of ours. On NFS it is the server's."""
    # Git passes over a name that ends like this.
    with suppress(OSError), tempfile.TemporaryFile(dir=folder, suffix=".lock") as file:
        return os.fstat(file.fileno()).st_ctime - time.time()
    return 0.0


def _locks_of(files: list[Path]) -> set[tuple[Path, float]]:
    """Returns the locks that exist, each with when it last changed."""
    found = set()
    for lock in map(_lock_of, files):
        with suppress(FileNotFoundError, NotADirectoryError):
            found.add((lock, lock.stat().st_ctime))
    return found


def _start_times_of_gits(checkouts: list[Path]) -> list[float]:
    starts = []
    for pid in psutil.pids():
        with suppress(*UNREADABLE):
            process = psutil.Process(pid)
            # Git's file system monitor runs for ever, and takes no such locks.
            is_git = process.name() == "git" and "fsmonitor--daemon" not in process.cmdline()
            if is_git and any(map(Path(process.cwd()).is_relative_to, checkouts)):
                starts.append(process.create_time())
    return starts
