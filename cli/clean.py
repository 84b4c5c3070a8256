"""The `clean` verb."""

import click

from ..domain.text import byte_size, one_line
from ..protocol.disk import Clean, PlaceJson
from .arguments import json_option
from .connection import client
from .printing import say, say_json, say_table


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@json_option
def clean(dry_run: bool, as_json: bool) -> None:
    """Free the disk that can be freed with nothing lost.

    Worktrees at rest lose their dependencies and caches, and are set up again before their next use. One
    that is done or deleted and has no work goes whole. No conversation is purged.
    """
    disk = client().ask(Clean(dry_run))
    for sentence in disk["unreached"]:
        say(sentence, err=True)
    if as_json:
        say_json(disk)
        return
    if places := [each for each in disk["places"] if each["freed"] or each["reason"]]:
        say_table([("ID", "NAME", "SIZE", "TO FREE" if dry_run else "FREED", ""), *map(_cells, places)])
    say(f"{'Would free' if dry_run else 'Freed'} {byte_size(disk['freed'])} of {byte_size(disk['bytes'])}.")


def _cells(place: PlaceJson) -> tuple[str, ...]:
    name = one_line(place["name"], 32) + (f" (on {place['machine']})" if place["machine"] else "")
    return (
        place["session"] or "",
        name,
        byte_size(place["bytes"]),
        byte_size(place["freed"]),
        place["reason"] or "",
    )
