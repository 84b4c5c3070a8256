"""What it takes to see a child process out, whether it is a Pi or a command."""

from contextlib import suppress

import psutil
import trio

from ...workspace.confinement.bubblewrap import inside
from .extension_link import CLOSED

# For how many seconds after a process has exited its output is still read. The end of the output can't be
# waited for, as something that the process left in the background may hold the pipe open.
LAST_OUTPUT_SECONDS = 0.3
_SECONDS_BEFORE_SIGKILL = 1.3


async def terminate(process: trio.Process) -> None:
    """Sends SIGTERM, and SIGKILL if that is not heeded. Returns once the process has exited."""
    # Bubblewrap would die at once, and leave the command that it confines running.
    confined = inside(process.pid) if process.returncode is None else []
    for command in confined:
        with suppress(psutil.Error):
            command.terminate()
    if not confined:
        process.terminate()
    with trio.move_on_after(_SECONDS_BEFORE_SIGKILL):
        await process.wait()
    for command in confined:
        with suppress(psutil.Error):
            command.kill()
    process.kill()
    await process.wait()


async def discard_output(stream: trio.abc.ReceiveStream) -> None:
    """Reads a stream to its end, so that a process which is leaving does not block on writing to it."""
    with suppress(*CLOSED):
        async for _ in stream:
            pass
