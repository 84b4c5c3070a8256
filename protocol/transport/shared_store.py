"""Keeps a store that several computers share to one supervisor at a time.

Our other locks are flocks, which GPFS keeps to each node, and which an NFS server's own processes don't share
with its clients. POSIX locks hold across nodes wherever any lock does, and SQLite relies on them too. So a
shared store has a file with two of those, and is refused on a file system that may not honour them.
"""

import fcntl
import os
from collections.abc import Collection
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from ...domain.errors import Code, Refusal

# One kernel arbitrates the locks of these, including any that it exports.
_LOCAL = frozenset("ext2 ext3 ext4 xfs btrfs zfs f2fs bcachefs overlay tmpfs apfs".split())  # noqa: SIM905
_SHARED = frozenset(("nfs", "nfs4", "lustre", "gpfs", "ceph"))
_LOCKS_ARE_LOCAL = "keeps its locks to each node"
_UNSAFE_OPTIONS = {
    "nolock": _LOCKS_ARE_LOCAL,
    "local_lock=posix": _LOCKS_ARE_LOCAL,
    "local_lock=all": _LOCKS_ARE_LOCAL,
    "localflock": _LOCKS_ARE_LOCAL,
    "nocto": "may show a node old files",
    **dict.fromkeys(("soft", "softerr"), "may drop writes while its server is slow"),
}


class Byte(IntEnum):
    """What the lock on each byte of the file stands for."""

    # A supervisor has the store open.
    STORE = 0
    # A job's supervisor has the store, or is waiting for it.
    JOB = 1


class NodeLocks:
    """A process loses its POSIX locks when it closes any descriptor of their file, so it has one of these."""

    def __init__(self, root: Path) -> None:
        self._descriptor = os.open(root / "nodes.lock", os.O_RDWR | os.O_CREAT, 0o600)

    def close(self) -> None:
        os.close(self._descriptor)

    def wait_for(self, byte: Byte) -> None:
        fcntl.lockf(self._descriptor, fcntl.LOCK_EX, 1, byte)

    def take(self, byte: Byte, mode: int = fcntl.LOCK_EX) -> bool:
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(self._descriptor, mode | fcntl.LOCK_NB, 1, byte)
            return True
        return False

    def is_taken(self, byte: Byte) -> bool:
        """True if another process has the lock. One that has it itself must not ask."""
        if not self.take(byte, fcntl.LOCK_SH):
            return True
        fcntl.lockf(self._descriptor, fcntl.LOCK_UN, 1, byte)
        return False

    def confirm(self) -> None:
        """Raises OSError if the file server has given the locks away, as it does when a node is cut off."""
        os.pwrite(self._descriptor, b"..", 0)
        os.fsync(self._descriptor)


def why_unsafe(kind: str, options: Collection[str]) -> str | None:
    """Says why a store can't be shared on a file system of this type, with these mount options."""
    if kind in _LOCAL:
        return None
    if kind not in _SHARED:
        return "whose locks are not known to hold across nodes"
    for option in sorted(_UNSAFE_OPTIONS.keys() & options):
        return f"which is mounted with {option}, and so {_UNSAFE_OPTIONS[option]}"
    return "which is mounted without flock" if kind == "lustre" and "flock" not in options else None


def require_safe(folder: Path) -> None:
    """Refuses a folder unless its file system, as this computer has mounted it, can hold a shared store."""
    import psutil

    above = (each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint))
    # Of several mounts in one place, the last covers the others.
    mount = max(reversed(list(above)), key=lambda each: len(each.mountpoint))
    if why := why_unsafe(mount.fstype, mount.opts.split(",")):
        raise Refusal(
            f"The store would not be safe in {folder}. On {os.uname().nodename} that is on {mount.fstype}, "
            f"{why}. Choose a folder on NFS, Lustre, GPFS or CephFS with --folder.",
            Code.NOT_SET_UP,
        )
