"""Turns a list of mounts into bubblewrap's options.

The whole machine is mounted, as it is for a fence and read-only for confinement, and each mount is an
exception to that. Where two overlap, the one with the longer path wins.
"""

import re
from collections.abc import Iterable
from enum import IntEnum
from pathlib import PurePath

from attrs import frozen

# A symbolic link to the session's mark. It is on a read-only mount, so no process inside can lose it.
BADGE = "/dev/agent-board-session"
# A fence leaves /dev as it is, so its link is in this folder of the store, which is empty to all others.
FENCE_BADGE = "fence/session"
# A folder that can be passed through but not listed, so that no `rm -r` or `find` comes upon its contents.
UNLISTED = "/dev/.agent-board"
# Where the machine's own /tmp can be read, as the session's hides it.
MACHINE_TMP = "/tmp/.machine"


class Access(IntEnum):
    """What a mount puts at its path. Of two at the very same path, the later of these wins."""

    READ = 1
    WRITE = 2
    # An empty folder in memory.
    EMPTY = 3
    LINK = 4


@frozen
class Mount:
    access: Access
    # Absolute, and with no symbolic link in it.
    path: str
    # What appears there, if not that same path of the machine. For a link, it is the target.
    source: str | None = None


def confining_options(mounts: Iterable[Mount], mark: str) -> list[str]:
    """Returns the options for a process that has these mounts, and keeps the machine's network and pids."""
    words = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm"]
    words += ["--perms", "0111", "--dir", UNLISTED, "--symlink", mark, BADGE]
    # Root could otherwise mount everything writable again.
    return [*words, *_in_order(mounts), "--remount-ro", "/dev", "--cap-drop", "ALL"]


def fencing_options(mounts: Iterable[Mount], badge_folder: str, mark: str) -> list[str]:
    """Returns the options for a process that has these mounts, and otherwise the machine as it is."""
    link = str(PurePath(badge_folder, PurePath(FENCE_BADGE).name))
    badge = [Mount(Access.EMPTY, badge_folder), Mount(Access.LINK, link, mark)]
    words = ["--dev-bind", "/", "/", *_in_order([*mounts, *badge])]
    # Root keeps all its rights but that of changing mounts.
    return [*words, "--remount-ro", badge_folder, "--cap-drop", "CAP_SYS_ADMIN"]


def _in_order(mounts: Iterable[Mount]) -> list[str]:
    ordered = sorted(dict.fromkeys(mounts), key=lambda each: (len(PurePath(each.path).parts), each.access))
    return [word for mount in ordered for word in _options_for(mount)]


def _options_for(mount: Mount) -> list[str]:
    source = mount.source or mount.path
    match mount.access:
        case Access.READ:
            return ["--ro-bind-try", source, mount.path]
        case Access.WRITE:
            return ["--bind-try", source, mount.path]
        case Access.EMPTY:
            return ["--tmpfs", mount.path]
        case Access.LINK:
            return ["--symlink", source, mount.path]


def private_tmp(folder: str | None, paths: Iterable[str], texts: Iterable[str]) -> list[Mount]:
    """Returns the mounts that make `folder` the process's /tmp.

    What the process depends on in the machine's /tmp stays readable where it is. That is each entry which
    holds one of the `paths`, or is mentioned in one of the `texts`, such as the value of PATH.
    """
    entries = {"/".join(path.split("/")[:3]) for path in paths if path.startswith("/tmp/")}
    entries |= {entry for text in texts for entry in re.findall(r"(?<![\w./])/tmp/\w[\w.@+-]{0,200}", text)}
    own = Mount(Access.WRITE, "/tmp", folder) if folder else Mount(Access.EMPTY, "/tmp")
    return [
        own,
        Mount(Access.READ, MACHINE_TMP, "/tmp"),
        *(Mount(Access.READ, each) for each in sorted(entries)),
    ]
