"""Keeps the machine from idle sleep while sessions run or land, where the system has a tool for that."""

import logging
import shutil
import subprocess
from collections.abc import Callable

import trio

from ..domain.environment import Environment
from ..domain.session.record import Session
from ..domain.session.state import State
from .live_settings import LiveSettings
from .roster.directory import Directory

log = logging.getLogger(__name__)

# Each holds off sleep for as long as its command lives. `cat` ends with its input, and so even after a kill.
_TOOLS = (
    ("systemd-inhibit", "--what=idle", "--who=agent-board", "--why=Sessions are running", "cat"),
    ("caffeinate", "-i", "cat"),
)


async def keep_awake(
    directory: Directory, is_landing: Callable[[], bool], settings: LiveSettings, environment: Environment
) -> None:
    path = environment.variables.get("PATH")
    command = next((words for words in _TOOLS if shutil.which(words[0], path=path)), None)
    if command is None:
        return

    def is_wanted() -> bool:
        return settings.current.keep_awake and (
            any(map(_is_at_work, directory.active.values())) or is_landing()
        )

    has_failed = False
    while True:
        await directory.changed.until(is_wanted)
        holder = await trio.lowlevel.open_process(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment.variables,
            start_new_session=True,
        )
        assert holder.stdin
        async with holder.stdin:
            await directory.changed.until(lambda: not is_wanted())
        if status := await holder.wait():
            if not has_failed:
                log.info("%s exited with status %s, so the machine may sleep", command[0], status)
            has_failed = True


def _is_at_work(session: Session) -> bool:
    """True if it is working, or waits for its provider: a sleeping machine would not try again."""
    is_limited = session.run is not None and session.run.provider.is_held
    return session.state is State.WORKING or is_limited
