"""The verb `fork`."""

import click

from ..protocol.messages import Fork, new_id
from .common import client, say, session_argument, text_from


@click.command()
@session_argument
@click.argument("prompt", nargs=-1)
@click.option("--name", help="The new row's name.")
def fork(session: str, prompt: tuple[str, ...], name: str | None) -> None:
    """Branch a conversation and its work into a new row, and print its id."""
    say(client().ask(Fork(session, new_id(), name, text_from(prompt) or None))["id"])
