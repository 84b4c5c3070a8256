"""Waiting for a program that has been lent the terminal."""

import signal
from collections.abc import Mapping, Sequence

import trio

_HANG_UP_SECONDS = 2
_WAIT_FOR_ENTER = 'printf "\\n%sPress Enter to go back to the board. " "$1"; read -r _'


async def run_on_screen(words: Sequence[str], variables: Mapping[str, str]) -> int:
    return await status_of(await trio.lowlevel.open_process(words, env=variables))


async def status_of(process: trio.Process) -> int:
    """Returns the program's exit status. If the board is ended first, the program is hung up on."""
    try:
        return await process.wait()
    finally:
        if process.returncode is None:
            process.send_signal(signal.SIGHUP)
            with trio.move_on_after(_HANG_UP_SECONDS, shield=True):
                await process.wait()


async def wait_for_enter(lead: str = "") -> None:
    """Lets the user read what a program has printed, which the board would cover."""
    await trio.run_process(["/bin/sh", "-c", _WAIT_FOR_ENTER, "sh", lead], stdin=None, check=False)
