"""Keeps a Pi from being ended while it refreshes an OAuth login.

The provider withdraws the old token as it gives out the new one, so a Pi that ends before it has saved that
logs the user out. Aborting its run does no harm. Pi holds a lock beside the file for as long as it takes.
The lock does not say whose it is, so another Pi's refresh is waited for too.
"""

import time
from contextlib import suppress
from pathlib import Path

import trio

_LOGIN_FILES = ("auth.json", "mcp-auth.json")
# Pi gives a refresh 15 s. A lock that is older than this was left by a Pi that was killed.
LONGEST_REFRESH = 16.0


def is_under_way(agent_folder: Path) -> bool:
    for name in _LOGIN_FILES:
        # A newer Pi follows a link to the file before it makes the lock.
        for file in (agent_folder / name, (agent_folder / name).resolve()):
            with suppress(OSError):
                if time.time() - Path(f"{file}.lock").stat().st_mtime < LONGEST_REFRESH:
                    return True
    return False


async def finished(agent_folder: Path) -> None:
    """Returns once no refresh is under way."""
    with trio.move_on_after(LONGEST_REFRESH):
        while is_under_way(agent_folder):  # noqa: ASYNC110  (it is another process's lock)
            await trio.sleep(0.05)
