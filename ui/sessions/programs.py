"""Running programs in a session's directory: the user's shell, their editor, and their own commands."""

import json
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any

import trio

from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...domain.text import last_line
from ...domain.user_commands import UserCommand
from ...protocol.sessions import Enter, FindDirectory
from ...protocol.wire import row_json
from ..context.commands import named
from ..context.outside_editor import editor_command
from ..context.requests import Requests
from ..keys import USER_COMMAND
from ..kit.status_line import StatusLine
from ..kit.terminal import TerminalLender

# Only this many bytes at the end of a command's output are read.
_OUTPUT_TAIL = 2000
_HANG_UP_SECONDS = 2
_WAIT_FOR_ENTER = 'printf "\\n%s Press Enter to go back to the board. " "$1"; read -r _'


class Programs:
    def __init__(
        self, requests: Requests, status: StatusLine, terminal: TerminalLender, variables: Mapping[str, str]
    ) -> None:
        self._requests = requests
        self._status = status
        self._terminal = terminal
        self._variables = variables

    def shortcuts(
        self, commands: Sequence[UserCommand], targets: Callable[[], Sequence[Row]]
    ) -> dict[str, Callable[[], object]]:
        """Returns what each of the user's commands does, by the name of its action."""

        def start(command: UserCommand) -> None:
            self._requests.spawn(partial(self._run_for_each, command, targets()))

        return {USER_COMMAND + command.name: partial(start, command) for command in commands}

    def open_shell(self, row: Row) -> None:
        self._requests.spawn(partial(self._shell, row))

    def open_editor(self, row: Row) -> None:
        self._requests.spawn(partial(self._editor, row))

    async def _shell(self, row: Row) -> None:
        await self._requests.ask(FindDirectory(row.id))
        with self._terminal.lend():
            print(f"A shell in the directory of {named([row])}. `exit` goes back to the board.", flush=True)
            # Its status is that of the user's last command, and so is no news.
            await self._run_on_screen(row, [self._variables.get("SHELL") or "/bin/sh"])

    async def _editor(self, row: Row) -> None:
        editor = editor_command(self._variables)
        with self._terminal.lend():
            if status := await self._run_on_screen(
                row, ["/bin/sh", "-c", f"{editor} {shlex.quote(row.cwd)}"]
            ):
                raise Refusal(f"`{editor}` exited with status {status}. Check $EDITOR.")

    async def _run_for_each(self, command: UserCommand, rows: Sequence[Row]) -> None:
        """Runs a command for one session after another, and stops at the first for which it fails."""
        run = self._run_with_screen if command.terminal else self._run_in_background
        for number, row in enumerate(rows):
            try:
                with tempfile.TemporaryFile() as session_json:
                    session_json.write(json.dumps(row_json(row)).encode() + b"\n")
                    session_json.seek(0)
                    printed = await run(command, row, session_json)
            except Refusal as refusal:
                rest = rows[number + 1 :]
                skipped = f" It was not run for {named(rest)} after that." if rest else ""
                self._status.error(f"{refusal}{skipped}", verbatim=True)
                return
            ending = f": {printed}" if printed else "."
            self._status.say(f"Ran {command.name} for {named(rows[: number + 1])}{ending}", verbatim=True)

    async def _run_with_screen(self, command: UserCommand, row: Row, stdin: IO[bytes]) -> str:
        with self._terminal.lend():
            if status := await self._run_on_screen(row, ["/bin/sh", "-c", command.run], stdin):
                failure = f"{_failure(command, row, status)}."
                # The board would cover whatever it has printed about that.
                await trio.run_process(
                    ["/bin/sh", "-c", _WAIT_FOR_ENTER, "sh", failure], stdin=None, check=False
                )
                raise Refusal(failure)
        return ""

    async def _run_in_background(self, command: UserCommand, row: Row, stdin: IO[bytes]) -> str:
        """Returns the last line that the command printed.

        It has a session of its own and writes to a file, so it can't draw over the board, and it is left to
        finish if the board is closed.
        """
        self._status.say(f"Running {command.name} for {named([row])}…")
        with tempfile.TemporaryFile() as output:
            process = await self._start(
                row,
                ["/bin/sh", "-c", command.run],
                stdin=stdin,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            status = await self._wait_for(process, row)
            output.seek(max(output.seek(0, 2) - _OUTPUT_TAIL, 0))
            printed = last_line(output.read(_OUTPUT_TAIL).decode(errors="replace"))
        if status:
            raise Refusal(_failure(command, row, status) + (f": {printed}" if printed else "."))
        return printed

    async def _run_on_screen(self, row: Row, words: list[str], stdin: IO[bytes] | None = None) -> int:
        """Returns the program's exit status. If the board is ended first, the program is hung up on."""
        process = await self._start(row, words, stdin=stdin)
        try:
            return await self._wait_for(process, row)
        finally:
            if process.returncode is None:
                process.send_signal(signal.SIGHUP)
                with trio.move_on_after(_HANG_UP_SECONDS, shield=True):
                    await process.wait()

    async def _wait_for(self, process: trio.Process, row: Row) -> int:
        """Returns the exit status, once the user's repository has whatever the program committed."""
        status = await process.wait()
        # The program may have merged or removed the session.
        with suppress(Refusal):
            await self._requests.ask(FindDirectory(row.id))
        return status

    async def _start(self, row: Row, words: list[str], **options: Any) -> trio.Process:
        variables = (await self._requests.ask(Enter(row.id)))["variables"]
        try:
            return await trio.lowlevel.open_process(words, cwd=row.cwd, env=variables, **options)
        except OSError as error:
            raise Refusal(f"{words[0]} can't be run in {row.cwd}: {error.strerror}.") from None


def _failure(command: UserCommand, row: Row, status: int) -> str:
    how = f"status {status}" if status > 0 else f"signal {-status}"
    return f"{command.name} failed for {named([row])} with {how}"
