"""The ways to a supervisor: its store's socket, where it is started if need be, or a command's pipes."""

import os
import signal
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from ...domain.environment import MARK
from ...domain.errors import Code, Refusal
from .address import Address

# -P keeps the working directory, a user's project, off the import path.
THIS_COMMAND = [sys.executable, "-P", "-m", "agent_board"]
# Asks the supervisor to make its sockets again.
REBIND = signal.SIGUSR1
# Asks it to let running tools finish, and then make way for a new one.
RESTART = signal.SIGUSR2
# Long enough for one supervisor to end its workers and the next to start.
_PATIENCE = 45
_PAUSE = 0.02


class Stopped(Refusal):
    """The user stopped the supervisor, so a client that only lost its connection must not start another."""

    def __init__(self) -> None:
        super().__init__(
            "The supervisor was stopped. Any verb starts it again, and sessions then resume.",
            Code.UNREACHABLE,
        )


class Route(Protocol):
    """How a client reaches its supervisor. All that it asks, and each attach, goes over such a stream."""

    @property
    def log_file(self) -> object:
        """Where a person can read why the supervisor does not answer."""

    def connect(self, *, reconnecting: bool) -> socket.socket:
        """Returns a new connection. When `reconnecting`, a supervisor that was stopped is left so."""


class LocalRoute:
    def __init__(self, address: Address) -> None:
        self._address = address
        self.log_file = address.log_file

    def connect(self, *, reconnecting: bool) -> socket.socket:
        return open_socket(self._address, reconnecting=reconnecting)


class PipedRoute:
    """Leads through the standard input and output of a command, which is run for each connection."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
        self._command = command
        self._variables = variables
        self.log_file = f"what `{command[0]}` prints"

    def connect(self, *, reconnecting: bool) -> socket.socket:
        import subprocess
        import threading

        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                self._command, stdin=theirs.fileno(), stdout=theirs.fileno(), env=self._variables
            )
        # It ends when either side hangs up.
        threading.Thread(target=process.wait, daemon=True).start()
        return ours


def open_socket(address: Address, *, reconnecting: bool = False) -> socket.socket:
    """Returns a socket connected to the supervisor.

    When `reconnecting`, one that was stopped on purpose is left stopped, and `Stopped` is raised.
    """
    began = time.monotonic()
    while (waited := time.monotonic() - began) < _PATIENCE:
        if connection := try_socket(address):
            return connection
        if address.is_held():
            if waited > 0.5 and not ((path := address.socket) and path.exists()):
                # A logout may have removed the runtime folder.
                send_signal(address, REBIND)
                time.sleep(0.1)
        # Without the lock file, this client can't see the store that it was connected to.
        elif reconnecting and (address.farewell == "stop" or not address.started):
            raise Stopped
        # Whoever asked for a restart starts the new version.
        elif not (reconnecting and address.farewell == "restart" and waited < 5):
            start_supervisor(address)
            continue
        time.sleep(_PAUSE)
    raise Refusal(
        f"The supervisor does not answer. See {address.log_file}, or run `agent-board supervisor stop`.",
        Code.UNREACHABLE,
    )


def try_socket(address: Address) -> socket.socket | None:
    """Returns a connection if the supervisor is listening now."""
    connection = socket.socket(socket.AF_UNIX)
    with suppress(OSError):
        connection.connect(str(address.socket or ""))
        return connection
    connection.close()
    return None


def send_signal(address: Address, number: int) -> int | None:
    """Signals the running supervisor and returns its pid, or returns None if there is none."""
    _refuse_if_enclosed(address)
    if pid := address.pid():
        with suppress(ProcessLookupError):
            os.kill(pid, number)
    return pid


def _refuse_if_enclosed(address: Address) -> None:
    """A fenced or confined session may still run a supervisor for a scratch store, which it can write to."""
    from ...domain.confinement.mounts import BADGE, FENCE_BADGE

    is_confined = os.path.lexists(BADGE) and address.root.exists() and not os.access(address.root, os.W_OK)
    if is_confined or os.path.lexists(address.root / FENCE_BADGE):
        raise Refusal(
            f"A {'confined' if is_confined else 'fenced'} session can't start, stop or restart the "
            "supervisor. Ask the user.",
            Code.NOT_ALLOWED,
        )


def start_supervisor(address: Address) -> None:
    """Starts a supervisor in the background. Returns once it listens, or raises its reason not to."""
    import subprocess

    _refuse_if_enclosed(address)
    # Started from inside a session, it must not be swept up with that session.
    variables = {name: value for name, value in os.environ.items() if name != MARK}
    # The daemon lets go of the pipe once it is listening, or writes why it can't.
    complaint = subprocess.run(
        [sys.executable, "-P", "-m", "agent_board.actors", str(address.root)],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        errors="replace",
        check=False,
    ).stderr.strip()
    if complaint:
        raise Refusal(complaint.splitlines()[-1], Code.UNREACHABLE)
