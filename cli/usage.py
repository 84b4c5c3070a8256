"""The `usage` verb, which prints the ledger."""

import sys
from datetime import datetime
from typing import Literal

import click

from ..domain.moments import moment_of
from ..domain.text import dollars
from ..protocol.reports import SpendingJson, Usage
from .arguments import json_option
from .connection import client
from .printing import say, say_json, say_table

_BAR_WIDTH = 20
_EIGHTHS = " ▏▎▍▌▋▊▉"


@click.command()
@click.option(
    "--by", type=click.Choice(["day", "model", "project", "tag"]), default="day", help="Default: day."
)
@click.option("--since", metavar="WHEN", help="Such as today, yesterday, 12h, 7d or 2030-01-31.")
@json_option
def usage(by: Literal["day", "model", "project", "tag"], since: str | None, as_json: bool) -> None:
    """Show what has been spent, deleted sessions included."""
    entries = client().ask(Usage(by, 0 if since is None else moment_of(since, datetime.now(), "--since")))
    if as_json:
        say_json(entries)
    elif not entries:
        say("Nothing has been spent" + (" in that time." if since else " yet."))
    else:
        most = max(entry["cost"] for entry in entries) if sys.stdout.isatty() else 0
        say_table(
            [(by.upper(), "COST", "TURNS", "TOKENS IN", "OUT", ""), *(_cells(each, most) for each in entries)]
        )
        # A session counts under each of its tags, so those don't add up.
        if len(entries) > 1 and by != "tag":
            say(f"In all: {dollars(sum(entry['cost'] for entry in entries))}")


def _cells(entry: SpendingJson, most: float) -> tuple[str, ...]:
    tokens_in = entry["input"] + entry["cache_read"] + entry["cache_write"]
    whole, eighths = divmod(round(entry["cost"] / most * _BAR_WIDTH * 8), 8) if most else (0, 0)
    figures = (dollars(entry["cost"]), f"{entry['turns']:,}", f"{tokens_in:,}", f"{entry['output']:,}")
    return (entry["key"] or "(no tag)", *figures, "█" * whole + _EIGHTHS[eighths])
