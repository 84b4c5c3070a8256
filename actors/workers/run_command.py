"""Runs a command on a session's behalf: a set-up script, a check or a shell job."""

import shutil
import subprocess
from collections.abc import Callable, Sequence

import trio

from ...domain.environment import MARK
from ...domain.errors import Refusal
from .child_processes import LAST_OUTPUT_SECONDS, terminate
from .confinement import command_to_run
from .noted_processes import note_exit
from .process_marks import set_tag

# This many bytes at the end of the output are kept.
_TAIL_BYTES = 8000
# Once a command has printed this much, there is a pause after each read. That slows a command which floods
# to about 10 MB a second, where reading as fast as it writes could take a whole core.
_FLOOD_BYTES = 256 * 1024 * 1024
_FLOOD_PAUSE = 0.005


def shell_of(variables: dict[str, str]) -> str:
    """Returns the shell that Pi's own bash tool would use."""
    return shutil.which("bash", path=variables.get("PATH")) or "/bin/sh"


async def run_command(
    command: Sequence[str],
    cwd: str,
    variables: dict[str, str],
    umask: int,
    on_output: Callable[[bytes, str], None] = lambda _chunk, _tail: None,
) -> tuple[int, str]:
    """Returns the command's exit status, as a shell would give it, and the end of its output.

    `on_output` is given each new piece of output, and the end of all so far. Cancelling ends only the
    command itself: what it started carries the mark in `variables`, and is for the caller to sweep.
    With the `variables` of a fenced or confined session, it runs enclosed or not at all.
    """
    tail = b""

    async def read(stream: trio.abc.ReceiveStream) -> None:
        nonlocal tail
        total = 0
        async for chunk in stream:
            tail = (tail + chunk)[-_TAIL_BYTES:]
            on_output(bytes(chunk), tail.decode(errors="replace"))
            total += len(chunk)
            if total > _FLOOD_BYTES:
                await trio.sleep(_FLOOD_PAUSE)

    try:
        process = await trio.lowlevel.open_process(
            await command_to_run(command, cwd, variables),
            cwd=cwd,
            env=variables,
            umask=umask,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except (OSError, ValueError, Refusal) as error:
        return 127, str(error)
    set_tag(process.pid, variables[MARK])
    assert process.stdout
    try:
        async with process.stdout, trio.open_nursery() as nursery:
            nursery.start_soon(read, process.stdout)
            status = await process.wait()
            nursery.cancel_scope.relative_deadline = LAST_OUTPUT_SECONDS
    finally:
        with trio.CancelScope(shield=True):
            await terminate(process)
        note_exit(variables[MARK], process.pid)
    return (status if status >= 0 else 128 - status), tail.decode(errors="replace")
