"""Starts GnuPG's agents for a confined process, which could use them but not start them."""

import os
import shutil
import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...domain.environment import MARK

# Each agent, with what it looks after in GnuPG's folder and gpgconf's name for its socket.
_AGENTS = (
    ("gpg-agent", "private-keys-v1.d/*", "agent-socket"),
    ("keyboxd", "public-keys.d/*", "keyboxd-socket"),
)
_TIMEOUT = 10


def start_agents(variables: Mapping[str, str]) -> None:
    """Starts those that the user has keys for, as their own first `gpg` would. They belong to no session."""
    home = Path(variables.get("GNUPGHOME") or Path(variables.get("HOME") or Path.home(), ".gnupg"))
    for agent, keys, socket_name in _AGENTS:
        with suppress(OSError, subprocess.SubprocessError):
            program = any(home.glob(keys)) and shutil.which("gpgconf", path=variables.get("PATH"))
            if program and not _is_listening(_socket_of(program, home, socket_name)):
                unmarked = {name: value for name, value in variables.items() if name != MARK}
                _gpgconf(program, home, unmarked, "--launch", agent)


@cache
def _socket_of(program: str, home: Path, name: str) -> str:
    return _gpgconf(program, home, {}, "--list-dirs", name)


def _is_listening(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_TIMEOUT)
        return connection.connect_ex(path) == 0


def _gpgconf(program: str, home: Path, variables: Mapping[str, str], *arguments: str) -> str:
    # Its socket is elsewhere for any folder but the usual one, which it knows by HOME.
    place = {"HOME": str(home.parent)} if home.name == ".gnupg" else {"GNUPGHOME": str(home)}
    done = subprocess.run(
        [program, *arguments],
        env={**place, **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_TIMEOUT,
        start_new_session=True,
        check=True,
    )
    return os.fsdecode(done.stdout).strip()
