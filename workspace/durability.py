"""Waits until files would survive a power cut."""

import ctypes
import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

# Git by default syncs neither its refs nor its loose objects.
GIT_SETTINGS = (("core.fsync", "objects,reference"), ("core.fsyncmethod", "batch"))
# The system has written by itself whatever is older than this many seconds. Linux takes about thirty.
_WRITTEN_SECONDS = 600

# For each folder of objects, its recent files that are on disk.
_flushed: dict[Path, set[tuple[str, int]]] = {}


def flush(paths: Iterable[Path]) -> None:
    """Flushes files and folders. Many at once share the disk's commits."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(_flush_one, paths))


def is_recent(file: Path) -> bool:
    return os.path.lexists(file) and file.lstat().st_ctime > time.time() - _WRITTEN_SECONDS


def flush_objects(objects: Path) -> None:
    """Flushes the recent loose objects in a folder. Git syncs only those that a command writes itself."""
    since, recent = time.time() - _WRITTEN_SECONDS, set[tuple[str, int]]()
    for folder in _entries(objects):
        if len(folder.name) == 2 and _changed_at(folder) > since:
            recent |= {
                (each.path, each.inode()) for each in _entries(folder.path) if _changed_at(each) > since
            }
    files = {Path(path) for path, _ in recent - _flushed.get(objects, set())}
    flush([*files, *{file.parent for file in files}])
    _flushed[objects] = recent


def flush_disk(folder: Path) -> None:
    """Flushes all that has been written to a folder's file system, by whomever."""
    if not hasattr(library := ctypes.CDLL(None), "syncfs"):
        os.sync()
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        library.syncfs(descriptor)
    finally:
        os.close(descriptor)


def _flush_one(path: Path) -> None:
    if path.is_symlink() or not (path.is_file() or path.is_dir()):
        return
    with suppress(FileNotFoundError, PermissionError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _changed_at(entry: os.DirEntry[str]) -> float:
    with suppress(FileNotFoundError):
        return entry.stat().st_mtime
    return 0
