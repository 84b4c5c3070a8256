"""The arguments and options that several verbs take, and how their values are read."""

import os
from collections.abc import Callable
from typing import Any

import click

from ..domain.errors import Code, Refusal
from ..domain.limits import TEXT_BYTES
from ..protocol.text_files import text_in_file, text_read_by
from ..protocol.transport.address import this_environment
from ..protocol.transport.routes import LocalRoute
from .connection import address
from .streams import read_stdin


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


def text_at(file: str, what: str) -> str:
    """Returns the text of a file, or of standard input if that is -."""
    return text_read_by(read_stdin, "Standard input", what) if file == "-" else text_in_file(file, what)


def absolute(path: str) -> str:
    """Returns a path as the supervisor needs it. Whether it exists is for the supervisor to say."""
    return os.path.join(this_environment().cwd, os.path.expanduser(path))  # noqa: PTH111, PTH118


def _complete_session(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from ..protocol.transport.blocking_client import Client

    # Pressing Tab must not start a supervisor, which would resume sessions.
    if not address().is_held():
        return []
    try:
        rows = Client(LocalRoute(address())).rows(archived=True)
    except Refusal:
        return []
    return [CompletionItem(row["id"], help=row["name"]) for row in rows if row["id"].startswith(typed)]


Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
session_argument: Decorator = click.argument("session", metavar="ID", shell_complete=_complete_session)
sessions_argument: Decorator = click.argument(
    "sessions", metavar="ID...", nargs=-1, required=True, shell_complete=_complete_session
)
json_option: Decorator = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def optional_text(message: str | None) -> str | None:
    return None if message is None else text_from((message,))


image_option = click.option(
    "--image",
    "images",
    metavar="FILE",
    multiple=True,
    help="Send it along, as @FILE in the text does. Repeatable.",
)
