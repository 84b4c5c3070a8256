"""Runs the command of a shell job."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from ...domain.environment import Environment
from ...domain.items import one_word, with_item
from ...domain.session.chain_step import PREVIOUS
from ...domain.session.inputs import Event
from ...domain.session.record import Session
from ...domain.session.shell_jobs import Exited, Printed
from ..workers.live_output import live_output
from ..workers.run_command import run_command, shell_of

# A variable, so that a model's text never becomes shell code.
_EXPANSION = one_word("AGENT_BOARD_PREVIOUS")
# A job that prints for ever must not fill the disk. Its tail stays on the row.
_LONGEST_OUTPUT = 64 * 1024 * 1024


async def run_job(
    session: Session, environment: Environment, report: Callable[[Event], Awaitable[None]]
) -> Event:
    """Runs a shell job with its output in a file, and reports the tail of that as it grows."""
    variables = environment.variables | {"AGENT_BOARD_PREVIOUS": session.shell_job.previous.replace("\0", "")}
    script = (session.launch.shell or "").replace(PREVIOUS, _EXPANSION if session.family.after else PREVIOUS)
    script, item_variables = with_item(script, session.launch.item)
    variables |= item_variables
    path = Path(session.conversation.file)
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        path.touch(0o600)
        file = path.open("ab", buffering=0)
    except OSError as error:
        return Exited(127, str(error))
    with file:
        async with live_output(lambda tail: report(Printed(tail))) as show:

            def keep(chunk: bytes, tail: str) -> None:
                show(tail)
                with suppress(OSError):
                    if file.tell() < _LONGEST_OUTPUT:
                        file.write(chunk)

            command = [shell_of(variables), "-c", "--", script]
            status, tail = await run_command(command, environment.cwd, variables, environment.umask, keep)
    return Exited(status, tail)
