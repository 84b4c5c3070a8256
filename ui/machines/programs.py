"""Running programs for a session on another machine, which `agent-board exec` does for the board."""

import shlex
from collections.abc import Sequence
from pathlib import PurePath

import trio

from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...protocol.sessions import FindDirectory
from ...protocol.transport.routes import THIS_COMMAND
from ..context.board import Board
from ..context.on_screen import run_on_screen
from ..context.outside_editor import TAKE_COLON, TAKE_GOTO
from ..kit.dialogs import Menu, Option

# These scripts go by that machine's own variables. Each says by its status what went wrong, so any other
# status is that of `exec` itself.
_NO_FILE, _EDITOR_FAILED = 3, 4
SHELL = '"${SHELL:-/bin/sh}"; exit 0'
_FIND_EDITOR = 'editor="${VISUAL:-${EDITOR:-vi}}"'
# Ctrl+C is the editor's business.
_RUN_EDITOR = f'trap : INT QUIT; eval "$editor \\"\\$@\\"" || exit {_EDITOR_FAILED}'
EDITOR = f'{_FIND_EDITOR}; set -- "$PWD"; {_RUN_EDITOR}'


def editor_at(checkout: str, path: str, line: int) -> str:
    """Returns the script that opens a file at a line."""
    return f"""
file={shlex.quote(str(PurePath(checkout, path)))}; {_FIND_EDITOR}
cd {shlex.quote(checkout)} && [ -f "$file" ] || exit {_NO_FILE}
case "$(basename "${{editor%% *}}")" in
  {"|".join(TAKE_GOTO)}) set -- --goto "$file:{line}" ;;
  {"|".join(TAKE_COLON)}) set -- "$file:{line}" ;;
  *) set -- +{line} "$file" ;;
esac
{_RUN_EDITOR}"""


def through_exec(row: Row, words: Sequence[str]) -> list[str]:
    return [*THIS_COMMAND, "exec", row.id, "--", *words]


async def run_script(board: Board, row: Row, script: str, greeting: str = "") -> None:
    """Lends the terminal to one of the scripts here, and refuses unless that ends well."""
    if not await reach(board, row):
        return
    status = 0
    with board.terminal.lend():
        if greeting:
            print(greeting, flush=True)
        status = await run_on_screen(
            through_exec(row, ["/bin/sh", "-c", script]), board.environment.variables
        )
    if status == _NO_FILE:
        raise Refusal(f"That is not a file on {row.machine} now, so it can't be opened.")
    if status == _EDITOR_FAILED:
        raise Refusal(f"The editor on {row.machine} failed. Check $EDITOR there.")
    if status:
        raise Refusal(f"The connection to {row.machine} was lost, which ends what you had open there.")


async def reach(board: Board, row: Row) -> bool:
    """Waits for a session's machine to answer, before the terminal is lent. False if the user gives up."""
    if row.machine is None:
        return True
    with trio.CancelScope() as waiting:
        # It takes the keys, which are meant for the program and not for the list.
        give_up = Option("esc", "Give up", waiting.cancel)
        text = "Waiting for it to answer…"
        dialog = Menu(board.navigator, f"Reaching {row.machine}", text, [give_up], on_cancel=waiting.cancel)
        board.navigator.open(dialog)
        board.requests.redraw()
        try:
            await board.requests.ask(FindDirectory(row.id))
        finally:
            dialog.close()
    return not waiting.cancel_called
