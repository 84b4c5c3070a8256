"""Opens a pipe to a machine's supervisor, through a command that gives a shell there.

The shell is sent one script. In the machine's own login environment, that runs `agent-board pipe` from the
first installation that speaks our protocol, or else has this one sent over.
"""

import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path, PurePath
from typing import IO, cast

import trio
from attrs import define

from ... import __version__
from ...domain.environment import MARK, Environment
from ...domain.errors import Code, Refusal
from ...domain.machines import MachineSettings
from ...domain.text import last_line, one_line
from ...pi.messages import encode, parse
from ...protocol.links import LINK, MARKER, LinkGreeting
from ...protocol.request import Json
from ...protocol.transport import ssh
from ...protocol.transport.routes import THIS_COMMAND
from . import distribution

# Seconds for the far end to answer, and to install the board.
_PATIENCE, _TO_INSTALL = 45, 900
_SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh")
_FIND_OR_INSTALL = """
PATH="$PATH:$AGENT_BOARD_PATH"
unset AGENT_BOARD_PATH AGENT_BOARD_SCRIPT
ours="${{XDG_DATA_HOME:-$HOME/.local/share}}/agent-board/{version}-{link}"
theirs=$(command -v agent-board) apart="$HOME/agent-board-for-hubs"
speaks() {{ [ -x "$1" ] && "$1" pipe --speaks {link} </dev/null >/dev/null 2>&1; }}
[ ! -d "$apart" ] && speaks "$theirs" && exec "$theirs" pipe
# Ours would upgrade the store of theirs, which could then no longer open it.
[ -n "$theirs" ] && [ {is_new} = True ] && mkdir -p "$apart"
[ -d "$apart" ] && export AGENT_BOARD_ROOT="$apart"
PATH="$ours/verbs:$PATH"
speaks "$ours/verbs/agent-board" && exec "$ours/verbs/agent-board" pipe
for python in python3 python3.14 python3.13 python3.12 python3.11; do
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' </dev/null 2>/dev/null &&
    exec "$python" -I -c {installer} {marker} "$ours" {compiled}
done
printf '\\n%s\\n' '{marker} it has no Python 3.11 or newer. Install one there'
"""
# A login may drop folders from the PATH that the command was given. The C shells take no -l beside -c.
_IN_LOGIN = """
AGENT_BOARD_SCRIPT={script} AGENT_BOARD_PATH="$PATH"; export AGENT_BOARD_SCRIPT AGENT_BOARD_PATH
case "$SHELL" in *csh | *nologin | *false | "") login=sh ;; *) login="$SHELL" ;; esac
exec "$login" -l -c 'exec sh -c "$AGENT_BOARD_SCRIPT"'
"""


class Unreachable(Refusal):
    """There is no link. What was asked over one that broke may or may not have been done."""

    def __init__(self, machine: str, reason: str) -> None:
        super().__init__(f"{machine} is away: {reason}.", Code.UNREACHABLE, machine=machine)
        self.reason = reason


@define(eq=False)
class Pipe:
    machine: str
    stream: trio.abc.Stream
    _errors: IO[bytes]
    # Otherwise the command is this installation's own `pipe`.
    _is_shell: bool = True
    # What has been read beyond the last line.
    unread: bytes = b""

    async def greet(self, hello: Json, on_install: Callable[[], None]) -> LinkGreeting:
        """Has the far end say who it is, or raises `Unreachable`."""
        with trio.move_on_after(_PATIENCE) as patience, suppress(trio.BrokenResourceError):
            if self._is_shell:
                await self.stream.send_all(await trio.to_thread.run_sync(_script, hello["store"] is None))
            while (said := await self._after_marker()) == "install":
                on_install()
                patience.relative_deadline = _TO_INSTALL
                archive = await trio.to_thread.run_sync(distribution.archive)
                await self.stream.send_all(b"%d\n%s" % (len(archive), archive))
            if said != "ready":
                raise Unreachable(self.machine, said)
            patience.relative_deadline = 2 * _PATIENCE
            await self.stream.send_all(encode(hello))
            greeting = parse(await self._line())
            if "error" in greeting:
                raise Unreachable(self.machine, str(greeting["error"]).rstrip("."))
            return cast(LinkGreeting, greeting)
        raise Unreachable(
            self.machine, "it does not answer" if patience.cancelled_caught else self.last_words()
        )

    def last_words(self) -> str:
        """Returns why the command has ended, as far as it has said."""
        size = os.fstat(self._errors.fileno()).st_size
        printed = os.pread(self._errors.fileno(), 2000, max(size - 2000, 0)).decode(errors="replace")
        said = one_line(last_line(printed), 300).rstrip(".")
        if re.search("Permission denied \\(|Host key verification failed", said):
            return f"{said}. `agent-board machine connect {self.machine}` lets ssh ask you"
        return said or "the link was closed"

    async def _after_marker(self) -> str:
        while not (line := (await self._line()).decode(errors="replace")).startswith(MARKER):
            pass
        return one_line(line.removeprefix(MARKER), 600).strip()

    async def _line(self) -> bytes:
        while b"\n" not in self.unread:
            if not (data := await self.stream.receive_some()):
                raise trio.BrokenResourceError
            self.unread = self.unread[-(1 << 20) :] + data
        line, _, self.unread = self.unread.partition(b"\n")
        return line


def shell_of(settings: MachineSettings, runtime: Path) -> list[str] | None:
    """Returns the command that gives a shell on a machine or its login node, unless that is this computer."""
    if settings.ssh:
        return ssh.to_run(runtime, settings.ssh, ["sh"])
    if not (words := shlex.split(settings.command or "")):
        return None
    return words if any(PurePath(word).name in _SHELLS for word in words) else [*words, "sh"]


def variables_for_command(environment: Environment) -> dict[str, str]:
    """A link is no process of the session that happened to add its machine."""
    return {name: value for name, value in environment.variables.items() if name != MARK}


@asynccontextmanager
async def open_pipe(machine: str, shell: list[str] | None, environment: Environment) -> AsyncIterator[Pipe]:
    words, variables = shell or [*THIS_COMMAND, "pipe"], variables_for_command(environment)
    with tempfile.TemporaryFile() as errors:
        try:
            process = await trio.lowlevel.open_process(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=variables, cwd="/",
                start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            raise Unreachable(machine, f"{one_line(words[0])} can't be run: {error.strerror}") from None
        assert process.stdio
        try:
            yield Pipe(machine, process.stdio, errors, shell is not None)
        finally:
            with trio.CancelScope(shield=True):
                await process.stdio.aclose()
                with trio.move_on_after(0.2):
                    await process.wait()
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()


@cache
def _script(is_new: bool) -> bytes:
    """`is_new` says that the hub has no sessions in any store there."""
    script = _FIND_OR_INSTALL.format(
        version=__version__,
        link=LINK,
        is_new=is_new,
        marker=MARKER,
        installer=shlex.quote(Path(__file__).with_name("installer.py").read_text()),
        compiled=shlex.join(distribution.compiled_libraries()),
    )
    return _IN_LOGIN.format(script=shlex.quote(script)).encode()
