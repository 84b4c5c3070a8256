"""Running programs in a session's directory: the user's shell, their editor, and their own commands."""

import json
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any

import trio

from ...domain.errors import Code, Refusal
from ...domain.rows.row import Row
from ...domain.session import why_not
from ...domain.text import last_line, one_line
from ...domain.user_commands import UserCommand
from ...protocol.sessions import Enter, FindDirectory
from ...protocol.wire import row_json
from ..context.actions import ListAction, always, on_session
from ..context.board import Board
from ..context.commands import named
from ..context.keymap import USER_COMMAND
from ..context.on_screen import status_of, wait_for_enter
from ..context.outside_editor import editor_command
from ..machines import programs as there

# Only this many bytes at the end of a command's output are read.
_OUTPUT_TAIL = 2000


def action_for(command: UserCommand) -> ListAction:
    """Returns the action that runs one of the user's own commands."""
    return ListAction(
        USER_COMMAND + command.name,
        command.keys,
        ("list", "select"),
        f"run `{one_line(command.run, 80)}`",
        command.name,
        run=lambda board, rows: board.requests.spawn(partial(_run_for_each, board, command, rows)),
        why_not=why_not.enter,
        is_useful=always,
        rank=170,
    )


@on_session("shell", "ctrl+o", "open a shell in its directory", "shell", rank=140, why_not=why_not.enter)
def open_shell(board: Board, row: Row) -> None:
    board.requests.spawn(partial(_shell, board, row))


@on_session("open_editor", "ctrl+e", "open its directory in your editor", rank=150, why_not=why_not.enter)
def open_editor(board: Board, row: Row) -> None:
    board.requests.spawn(partial(_editor, board, row))


async def _shell(board: Board, row: Row) -> None:
    where = f", on {row.machine}" if row.machine else ""
    greeting = f"A shell in the directory of {named([row])}{where}. `exit` goes back to the board."
    if row.machine:
        await there.run_script(board, row, there.SHELL, greeting)
        return
    with board.terminal.lend():
        print(greeting, flush=True)
        # Its status is that of the user's last command, and so is no news.
        await _run_on_screen(board, row, [board.environment.variables.get("SHELL") or "/bin/sh"])


async def _editor(board: Board, row: Row) -> None:
    if row.machine:
        await there.run_script(board, row, there.EDITOR)
        return
    editor = editor_command(board.environment.variables)
    with board.terminal.lend():
        if status := await _run_on_screen(board, row, ["/bin/sh", "-c", f"{editor} {shlex.quote(row.cwd)}"]):
            raise Refusal(f"`{editor}` exited with status {status}. Check $EDITOR.")


async def _run_for_each(board: Board, command: UserCommand, rows: Sequence[Row]) -> None:
    """Runs a command for one session after another, and stops at the first for which it fails."""
    run = partial(_run_with_screen, board) if command.terminal else partial(_run_in_background, board)
    for number, row in enumerate(rows):
        try:
            with tempfile.TemporaryFile() as session_json:
                session_json.write(json.dumps(row_json(row)).encode() + b"\n")
                session_json.seek(0)
                printed = await run(command, row, session_json)
        except Refusal as refusal:
            rest = rows[number + 1 :]
            skipped = f" It was not run for {named(rest)} after that." if rest else ""
            # Only what the command itself printed is to keep its ids.
            board.status.error(f"{refusal}{skipped}", verbatim=refusal.code is not Code.WRONG_STATE)
            return
        ending = f": {printed}" if printed else "."
        board.status.say(f"Ran {command.name} for {named(rows[: number + 1])}{ending}", verbatim=True)


async def _run_with_screen(board: Board, command: UserCommand, row: Row, stdin: IO[bytes]) -> str:
    if not await there.reach(board, row):
        raise Refusal(f"{command.name} was not run for {named([row])}.")
    with board.terminal.lend():
        if status := await _run_on_screen(board, row, ["/bin/sh", "-c", command.run], stdin):
            failure = f"{_failure(command, row, status)}."
            await wait_for_enter(f"{failure} ")
            raise Refusal(failure)
    return ""


async def _run_in_background(board: Board, command: UserCommand, row: Row, stdin: IO[bytes]) -> str:
    """Returns the last line that the command printed.

    It has a session of its own and writes to a file, so it can't draw over the board, and it is left to
    finish if the board is closed.
    """
    board.status.say(f"Running {command.name} for {named([row])}…")
    with tempfile.TemporaryFile() as output:
        process = await _start(
            board,
            row,
            ["/bin/sh", "-c", command.run],
            stdin=stdin,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        status = await process.wait()
        await _collect_commits(board, row)
        output.seek(max(output.seek(0, 2) - _OUTPUT_TAIL, 0))
        printed = last_line(output.read(_OUTPUT_TAIL).decode(errors="replace"))
    if status:
        raise Refusal(_failure(command, row, status) + (f": {printed}" if printed else "."))
    return printed


async def _run_on_screen(board: Board, row: Row, words: list[str], stdin: IO[bytes] | None = None) -> int:
    status = await status_of(await _start(board, row, words, stdin=stdin))
    await _collect_commits(board, row)
    return status


async def _collect_commits(board: Board, row: Row) -> None:
    """Gives the user's repository whatever a program has committed. On another machine, `exec` does."""
    if row.machine is None:
        # The program may have merged or removed the session.
        with suppress(Refusal):
            await board.requests.ask(FindDirectory(row.id))


async def _start(board: Board, row: Row, words: list[str], **options: Any) -> trio.Process:
    if row.machine:
        command = there.through_exec(row, words)
        return await trio.lowlevel.open_process(command, env=board.environment.variables, **options)
    variables = (await board.requests.ask(Enter(row.id)))["variables"]
    try:
        return await trio.lowlevel.open_process(words, cwd=row.cwd, env=variables, **options)
    except OSError as error:
        raise Refusal(f"{words[0]} can't be run in {row.cwd}: {error.strerror}.") from None


def _failure(command: UserCommand, row: Row, status: int) -> str:
    how = f"status {status}" if status > 0 else f"signal {-status}"
    return f"{command.name} failed for {named([row])} with {how}"
