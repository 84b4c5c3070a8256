"""What the verbs share: the connection to the supervisor, reading text, printing, and common arguments."""

import json
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from ..domain.errors import Code, Refusal
from ..domain.limits import TEXT_BYTES
from ..domain.text import one_line, printable
from ..pi.folders import store_folder
from ..protocol import everyday
from ..protocol.address import Address, this_environment
from .streams import read_stdin

if TYPE_CHECKING:
    from ..domain.session.commands import Command
    from ..protocol.blocking_client import Client
    from ..protocol.results import RowJson

# -P keeps the working directory, a user's project, off the import path.
THIS_COMMAND = [sys.executable, "-P", "-m", "agent_board"]


def address() -> Address:
    """Returns the address of the store that this process's environment selects."""
    return Address(store_folder(this_environment()))


def client() -> "Client":
    """Returns the one client of this run of the command, which is closed when the verb ends."""
    from ..protocol.blocking_client import Client

    context = click.get_current_context().find_root()
    if context.obj is None:
        context.obj = Client(address())
        context.call_on_close(context.obj.close)
    connection: Client = context.obj
    return connection


def act(session: str, command: "Command") -> "RowJson":
    """Gives a session a command, and returns the session as it is afterwards."""
    from ..protocol.messages.sessions import Act

    return client().ask(Act(session, command))


def shown(session: str) -> "RowJson":
    """Returns the session that an id, the start of one or a name refers to."""
    return client().ask(everyday.show(session))


def text_from(words: tuple[str, ...]) -> str:
    """Returns a verb's words as one text, or standard input if they are just -."""
    if words != ("-",):
        return " ".join(words)
    # Enough to know that it is too long, however much is coming.
    data = read_stdin(TEXT_BYTES + 8)
    try:
        return data.decode("utf-8-sig", errors="strict" if len(data) <= TEXT_BYTES + 3 else "replace")
    except UnicodeDecodeError as error:
        raise Refusal(
            f"Standard input is not UTF-8 (at byte {error.start}). Convert it, with iconv say.", Code.INVALID
        ) from None


def absolute(path: str) -> str:
    """Returns a path as the supervisor needs it. Whether it exists is for the supervisor to say."""
    return os.path.join(this_environment().cwd, os.path.expanduser(path))  # noqa: PTH111, PTH118


def say(text: str, *, err: bool = False) -> None:
    """Prints a line, without any control sequence that could act on the terminal."""
    click.echo(printable(text), err=err)


def say_table(table: list[tuple[str, ...]]) -> None:
    """Prints rows in aligned columns. The last column is cut to the room that is left."""
    table = [tuple(map(one_line, row)) for row in table]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)][:-1]
    room = _terminal_columns() - sum(widths) - 2 * len(widths) if sys.stdout.isatty() else 200
    lines = []
    for *cells, last in table:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
        lines.append("  ".join((*padded, last if len(last) <= room else one_line(last, max(room, 20)))))
    click.echo("\n".join(lines))


def _width(text: str) -> int:
    """Returns how many columns a printable text takes."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return wcswidth(text)


def _terminal_columns() -> int:
    import shutil

    return shutil.get_terminal_size().columns


def say_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def _complete_session(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from ..protocol.blocking_client import Client

    # Pressing Tab must not start a supervisor, which would resume sessions.
    if not address().is_held():
        return []
    try:
        rows = Client(address()).rows(archived=True)
    except Refusal:
        return []
    return [CompletionItem(row["id"], help=row["name"]) for row in rows if row["id"].startswith(typed)]


Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
session_argument: Decorator = click.argument("session", metavar="ID", shell_complete=_complete_session)
sessions_argument: Decorator = click.argument(
    "sessions", metavar="ID...", nargs=-1, required=True, shell_complete=_complete_session
)
json_option: Decorator = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
