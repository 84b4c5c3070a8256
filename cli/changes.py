"""The verbs for a session's changes: `diff` and `fork`."""

import sys

import click

from ..domain.text import printable
from ..protocol.messages import Diff, Fork, new_id
from .common import client, say, session_argument, text_from
from .streams import only_prints

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@session_argument
@only_prints
def diff(session: str) -> None:
    """Show all that a session has changed, committed or not."""
    text = client().ask(Diff(session))
    if not text:
        say("No changes.", err=True)
    elif sys.stdout.isatty():
        lines = printable(text).split("\n")
        click.echo_via_pager(
            click.style(line, fg=_COLOURS.get(line[:1]), bold=line.startswith("diff ")) + "\n"
            for line in lines
        )
    else:
        # Byte for byte, so that it applies as a patch.
        sys.stdout.buffer.write(text.encode(errors="surrogateescape") + b"\n")


@click.command()
@session_argument
@click.argument("prompt", nargs=-1)
@click.option("--name", help="The new row's name.")
def fork(session: str, prompt: tuple[str, ...], name: str | None) -> None:
    """Branch a conversation and its work into a new row, and print its id."""
    say(client().ask(Fork(session, new_id(), name, text_from(prompt) or None))["id"])
