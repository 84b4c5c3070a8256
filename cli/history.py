"""The verbs for a session's past: `history` lists its runs, and `fork` goes on from one of them."""

import click

from ..domain.text import dollars, duration, plural
from ..protocol.request import new_id
from ..protocol.sessions import ListRuns, RunJson
from ..protocol.starting import Fork
from .arguments import json_option, session_argument, text_from
from .connection import client
from .printing import say, say_json, say_table
from .streams import only_prints


@click.command()
@session_argument
@json_option
@only_prints
def history(session: str, as_json: bool) -> None:
    """List a session's runs: what each was asked, changed and cost."""
    runs = client().ask(ListRuns(session))
    if as_json:
        say_json(runs)
    elif runs:
        say_table([("RUN", "ENDED", "FILES", "CHECK", "COST", "TIME", "ASKED"), *map(_cells, runs)])
    else:
        say("No run has ended yet.", err=True)


def _cells(run: RunJson) -> tuple[str, ...]:
    if changes := run["changes"]:
        counts = f"{plural(changes['files'], 'file')} +{changes['added']} -{changes['removed']}"
        files = counts if changes["files"] else "none"
    else:
        files = "not recorded"
    cost, seconds = dollars(run["cost"]), duration(run["seconds"])
    return str(run["run"]), run["state"], files, run["check"] or "-", cost, seconds, run["asked"]


@click.command()
@session_argument
@click.argument("prompt", nargs=-1)
@click.option("--name", help="The new row's name.")
@click.option(
    "--at", type=int, metavar="N", help="With the files and conversation as they were after run N, or at 0."
)
def fork(session: str, prompt: tuple[str, ...], name: str | None, at: int | None) -> None:
    """Branch a conversation and its work into a new row, and print its id."""
    say(client().ask(Fork(session, new_id(), name, text_from(prompt) or None, at))["id"])
