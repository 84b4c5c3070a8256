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
from ..protocol.wire import row_json

log = logging.getLogger(__name__)

# A command is killed after this many seconds.
_PATIENCE = 30
# A notification that finds this many waiting is dropped, with a line in the log.
_BACKLOG = 1000


class Notifier:
    """Runs one command at a time and in order, as they often append to a file."""

    def __init__(self) -> None:
        self._queue, self._waiting = trio.open_memory_channel[tuple[str, Row, Environment]](_BACKLOG)

    def notify(self, command: str, row: Row, environment: Environment) -> None:
        try:
            self._queue.send_nowait((command, row, environment))
        except trio.WouldBlock:
            log.warning("The notify command is too far behind, and is not told about %s", row.id)

    async def run(self) -> None:
        async for command, row, environment in self._waiting:
            with trio.move_on_after(_PATIENCE):
                await _run_command(command, row, environment)


async def _run_command(command: str, row: Row, environment: Environment) -> None:
    try:
        await trio.run_process(
            ["/bin/sh", "-c", command],
            stdin=json.dumps(row_json(row)).encode() + b"\n",
            env=environment.variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            deliver_cancel=_kill_group,
        )
    except (subprocess.CalledProcessError, OSError, ValueError) as error:
        log.warning("The notify command failed: %s", getattr(error, "returncode", error))


async def _kill_group(process: trio.Process) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
