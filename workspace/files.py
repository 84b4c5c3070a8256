"""Small operations on files, which several parts of the workspace need and git has no command for."""

import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .durability import flush


def changed_ns(file: Path) -> int:
    """Returns a file's change time, or 0 if nothing is there. It follows no link."""
    return file.lstat().st_ctime_ns if os.path.lexists(file) else 0


def delete_folder(folder: Path) -> None:
    """Deletes a folder if it is there, even one with read-only folders in it, such as Go's module cache."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        make_folders_writable(folder)
        shutil.rmtree(folder)


def make_folders_writable(top: Path) -> None:
    top.chmod(top.stat().st_mode | stat.S_IRWXU)
    for parent, children, _ in os.walk(top):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(child.stat().st_mode | stat.S_IRWXU)


def replace_file(file: Path, content: str | bytes, mode: int = 0o644) -> None:
    """Writes a file, with any folders above it, so that no reader and no power cut leaves half of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    # Git passes over a name that begins with a dot.
    draft = file.with_name(f".{os.urandom(4).hex()}.draft")
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as opened:
            opened.write(os.fsencode(content))
            opened.flush()
            os.fsync(opened.fileno())
        draft.replace(file)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def link_or_copy(source: Path, destination: Path, *, may_link: bool = True) -> None:
    """Gives a file that never changes a second name. If a file has that name already, it stays."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    if may_link:
        try:
            return destination.hardlink_to(source)
        except FileExistsError:
            return None
        except FileNotFoundError:
            raise
        except OSError:
            # The two are on different disks, or on one without hard links.
            pass
    # By this name git knows it for a leftover, if the copy is cut short.
    draft = destination.with_name(f"tmp_obj_{os.urandom(6).hex()}")
    shutil.copy(source, draft)
    flush([draft])
    draft.replace(destination)
    return None


def unshare(file: Path) -> None:
    """Replaces a file that has other hard links with a copy, so that writing to it changes no other."""
    if file.is_file() and file.stat().st_nlink > 1:
        replace_file(file, file.read_bytes(), stat.S_IMODE(file.stat().st_mode))


@contextmanager
def locked(file: Path, *, shared: bool = False) -> Iterator[None]:
    """Holds a lock on a file, which is made if need be. Threads exclude each other as processes do."""
    # NFS gives an exclusive lock only on a file that is open for writing.
    with file.open("a+b") as opened:
        fcntl.flock(opened, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


def read_text(path: Path, characters: int = 1_000_000) -> str:
    """Returns the start of a project's file, or nothing if there is no such file or it can't be read."""
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(characters)
    except OSError:
        return ""


def files_at(path: Path) -> list[Path]:
    """Returns the path if it is no folder, and else the files under it. It follows no link."""
    if path.is_symlink() or not path.is_dir():
        return [path]
    return [Path(parent, name) for parent, _, names in os.walk(path) for name in names]


def names_in(folder: Path) -> set[str]:
    """Returns the names of a folder's entries, or none if it can't be read."""
    try:
        return set(os.listdir(folder))  # noqa: PTH208  (making a Path of each takes far longer)
    except OSError:
        return set()
