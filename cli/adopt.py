"""The verbs that bring existing sessions onto the board: `adopt` and `import`."""

import click

from ..domain.text import plural
from ..protocol.adopting import Adopt, Import
from ..protocol.request import new_id
from .arguments import absolute, json_option, text_from
from .connection import client
from .printing import say, say_json


@click.command()
@click.argument("file", type=click.Path(readable=False), required=False)
@click.option("--name", help="The row's name.")
@click.option("--prompt", metavar="TEXT", help="Send this to it at once.")
@click.option("--carry-on", is_flag=True, help="Have it continue a run that stopped between steps.")
@click.option("--no-sandbox", is_flag=True, help="Take it unconfined where the settings confine sessions.")
def adopt(file: str | None, name: str | None, prompt: str | None, carry_on: bool, no_sandbox: bool) -> None:
    """Put a Pi session on the board. With no FILE, pick a recent one."""
    if file is None:
        from ..ui.sessions.adopting import pick_session
        from .board import open_board

        open_board(opening=pick_session)
        return
    text = prompt and text_from((prompt,))
    say(client().ask(Adopt(new_id(), absolute(file), name, text, carry_on, no_sandbox))["id"])


@click.command("import")
@click.argument("folder", metavar="DIR", type=click.Path(readable=False))
@click.option("--no-sandbox", is_flag=True, help="Take them unconfined where the settings confine sessions.")
@json_option
def import_rows(folder: str, no_sandbox: bool, as_json: bool) -> None:
    """Take over the rows of the Node pi-agent-board."""
    report = client().ask(Import(absolute(folder), no_sandbox))
    if as_json:
        say_json(report)
        return
    for reason in report["skipped"]:
        say(f"Skipped {reason}")
    say(f"Imported {plural(len(report['imported']), 'row')}, skipped {len(report['skipped'])}.")
