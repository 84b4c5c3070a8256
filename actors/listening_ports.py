"""Finds the TCP ports that something on this machine listens on, without opening any.

psutil could tell too, but it reads every process's open files to do so, and on macOS only root may.
"""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

# In Linux's tables an address ends in its port, in hexadecimal, and the state 0A means listening.
_IN_PROC = re.compile(r"^ *\d+: \w+:(\w{4}) \w+:\w{4} 0A ", re.M)
# BSD's netstat puts a dot before the port.
_IN_NETSTAT = re.compile(r"^tcp\S*\s+\d+\s+\d+\s+\S+\.(\d+)\s+\S+\s+LISTEN", re.M)


def listening_ports() -> set[int]:
    """Returns the ports that are listened on, as far as the system will tell."""
    ports: set[int] = set()
    if sys.platform == "linux":
        for table in ("/proc/net/tcp", "/proc/net/tcp6"):
            with suppress(OSError):
                ports.update(int(port, 16) for port in _IN_PROC.findall(Path(table).read_text()))
    else:
        with suppress(OSError, subprocess.SubprocessError):
            listing = subprocess.check_output(["/usr/sbin/netstat", "-an", "-p", "tcp"], text=True, timeout=1)
            ports.update(map(int, _IN_NETSTAT.findall(listing)))
    return ports
