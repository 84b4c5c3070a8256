"""Finds the supervisor that a hub's pipe is to lead to, on each kind of machine.

An ordinary machine's is started on demand. On a cluster one that the pipe started would end with the pipe's
job step, or would not be the pod's own, so there the pipe only waits for it.
"""

import json
import os
import shlex
import socket
import time
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from sys import stderr

import click

from ..domain.errors import Refusal
from ..protocol.links import POD_SUPERVISOR, SlurmJson
from ..protocol.transport.address import Address, make_private
from ..protocol.transport.routes import (
    THIS_COMMAND,
    PipedRoute,
    open_socket,
    start_supervisor,
    try_socket,
)
from ..protocol.transport.shared_store import Byte, NodeLocks, require_safe
from ..protocol.transport.slurm import Slurm, Terms, terms_file, terms_of
from ..workspace.files import replace_file
from .connection import address
from .supervisor import restart, stop

# Seconds for a supervisor to start, or for the last one to let go of the store.
_PATIENCE = 60


class OrdinaryEnd:
    def connect(self) -> socket.socket:
        return open_socket(address())

    def replace_supervisor(self) -> None:
        """Has this installation take over from an earlier one."""
        with redirect_stdout(stderr):
            click.get_current_context().invoke(restart)


class PodEnd(OrdinaryEnd):
    """The pod runs a script on its volume for as long as it lives, and that names the installation."""

    def __init__(self) -> None:
        variables = (f"PATH={os.environ['PATH']}", f"AGENT_BOARD_ROOT={address().root}")
        command = shlex.join(["env", *variables, *THIS_COMMAND, "--no-ui"])
        replace_file(Path.home() / POD_SUPERVISOR, f"#!/bin/sh\nexec {command}\n", 0o700)

    def connect(self) -> socket.socket:
        return await_supervisor()

    def replace_supervisor(self) -> None:
        with redirect_stdout(stderr):
            click.get_current_context().invoke(stop)


class SlurmEnd(OrdinaryEnd):
    """It is on a login node. It leads into the job if one has the store, and else to a clerk beside it."""

    def __init__(self, given: SlurmJson) -> None:
        root = Path(given["store"]).expanduser().resolve()
        root.parent.mkdir(0o700, parents=True, exist_ok=True)
        require_safe(root)
        make_private(root)
        os.environ["AGENT_BOARD_ROOT"] = str(root)
        self._address = Address(root)
        self._slurm = Slurm(self._address, os.environ)
        earlier, terms = terms_of(root), Terms(given["options"], given["idle_seconds"])
        if earlier is None:
            # This refuses where there is no Slurm.
            self._slurm.jobs()
        elif earlier.options != terms.options:
            self._slurm.cancel_pending()
        if earlier != terms:
            replace_file(terms_file(root), json.dumps(asdict(terms)), 0o600)

    def connect(self) -> socket.socket:
        with closing(NodeLocks(self._address.root)) as locks:
            return _patiently(
                lambda: self._try(locks),
                f"{self._address.root} is still locked by a node that no job of its runs on",
            )

    def _try(self, locks: NodeLocks) -> socket.socket | None:
        if locks.is_taken(Byte.JOB):
            for job in self._slurm.jobs():
                if job.state in ("SUSPENDED", "STOPPED"):
                    raise Refusal(f"job {job.id} is {job.state.lower()}")
                if job.state != "RUNNING":
                    continue
                command = self._slurm.within(job, [*THIS_COMMAND, "pipe", "--in-job"])
                return PipedRoute(command, self._slurm.variables).connect(reconnecting=False)
            time.sleep(2)
            return None
        if not locks.is_taken(Byte.STORE):
            start_supervisor(self._address)
        return try_socket(self._address)

    def replace_supervisor(self) -> None:
        """A clerk leaves by itself, and a job goes on until it ends."""
        raise Refusal("its job is of an earlier version. It is linked again once that has ended")


def await_supervisor() -> socket.socket:
    where = address()
    return _patiently(lambda: try_socket(where), f"its supervisor does not start. See {where.log_file} there")


def _patiently(attempt: Callable[[], socket.socket | None], otherwise: str) -> socket.socket:
    deadline = time.monotonic() + _PATIENCE
    while (connection := attempt()) is None:
        if time.monotonic() > deadline:
            raise Refusal(otherwise)
        time.sleep(0.05)
    return connection
