"""Recognises a client that runs inside a fenced or confined session.

The kernel says which process is at the other end of a socket, and that process's mounts say whose enclosure
it is in. So it does not matter what the process has done to its environment.
"""

import os
import socket
import struct
import sys
from pathlib import Path

import trio

from ...domain.confinement.mounts import BADGE, FENCE_BADGE
from ..roster.caller import Inside


def enclosure_of_peer(stream: trio.abc.Stream, store: Path) -> Inside | None:
    if sys.platform != "linux" or not isinstance(stream, trio.SocketStream):
        return None
    credentials = stream.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    pid = struct.unpack("3i", credentials)[0]
    # A supervisor that a confined session started for its tests is in the same sandbox as its clients.
    if (mark := _read_badge(pid, BADGE)) and mark != _read_badge(os.getpid(), BADGE):
        return Inside(mark, is_confined=True)
    mark = _read_badge(pid, str(store / FENCE_BADGE))
    return Inside(mark, is_confined=False) if mark else None


def _read_badge(pid: int, badge: str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/root{badge}")  # noqa: PTH115  (it is no path)
    except OSError:
        return None
