"""Runs the user's `notify` command, with or without a board open."""

import json
import logging
import os
import signal
import subprocess
from contextlib import suppress

import trio

from ..domain.environment import Environment
from ..domain.rows.row import Row
from ..protocol.wire import to_json

log = logging.getLogger(__name__)

_PATIENCE = 30


class Notifier:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        # One at a time and in order, as commands often append to a file.
        self._turn = trio.StrictFIFOLock()

    def notify(self, command: str, row: Row, environment: Environment) -> None:
        self._nursery.start_soon(self._run, command, row, environment)

    async def _run(self, command: str, row: Row, environment: Environment) -> None:
        async with self._turn:
            with trio.move_on_after(_PATIENCE):
                try:
                    await trio.run_process(
                        ["/bin/sh", "-c", command],
                        stdin=json.dumps(to_json(row)).encode() + b"\n",
                        env=environment.variables,
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        start_new_session=True,
                        deliver_cancel=_kill_group,
                    )
                except (subprocess.CalledProcessError, OSError) as error:
                    log.warning("The notify command failed: %s", getattr(error, "returncode", error))


async def _kill_group(process: trio.Process) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
