"""Running a command on a session's behalf: a set-up script, a check or a shell job."""

import shutil
import subprocess
from collections.abc import Callable, Sequence

import trio

from ...domain.environment import MARK
from .process_marks import set_tag
from .worker import terminate

_TAIL_BYTES = 8000


def shell_of(variables: dict[str, str]) -> str:
    """The one that Pi's own bash tool would use."""
    return shutil.which("bash", path=variables.get("PATH")) or "/bin/sh"


async def run_command(
    command: Sequence[str],
    cwd: str,
    variables: dict[str, str],
    umask: int,
    on_output: Callable[[bytes, str], None] = lambda _chunk, _tail: None,
) -> tuple[int, str]:
    """Its exit status and the end of its output. The caller sweeps up after a cancelled one."""
    tail = b""

    async def read(stream: trio.abc.ReceiveStream) -> None:
        nonlocal tail
        async for chunk in stream:
            tail = (tail + chunk)[-_TAIL_BYTES:]
            on_output(bytes(chunk), tail.decode(errors="replace"))

    try:
        process = await trio.lowlevel.open_process(
            command,
            cwd=cwd,
            env=variables,
            umask=umask,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        return 127, str(error)
    set_tag(process.pid, variables[MARK])
    assert process.stdout
    try:
        async with process.stdout, trio.open_nursery() as nursery:
            nursery.start_soon(read, process.stdout)
            status = await process.wait()
            # Something that it left in the background may hold the pipe open.
            nursery.cancel_scope.relative_deadline = 0.3
    finally:
        with trio.CancelScope(shield=True):
            await terminate(process)
    return (status if status >= 0 else 128 - status), tail.decode(errors="replace")
