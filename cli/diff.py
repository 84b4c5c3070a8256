"""The verb `diff`, which never holds more than a piece of its patch in memory."""

import base64
import io
import json
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from typing import IO, TextIO

import click

from ..domain.errors import Refusal
from ..domain.text import plural
from ..protocol.changes import CountChanges, ExportDiff
from ..protocol.rows import ChangesJson
from .arguments import json_option, session_argument
from .connection import client, shown
from .printing import say, say_json
from .streams import only_prints

_PIECE = 1 << 20


@click.command()
@session_argument
@click.option("--stat", is_flag=True, help="Only count the lines of each file.")
@click.option("--run", type=int, metavar="N", help="Only what run N did; see `history`.")
@click.option("--unseen", is_flag=True, help="Only what is new since you marked files or sent comments.")
@json_option
@only_prints
def diff(session: str, stat: bool, run: int | None, unseen: bool, as_json: bool) -> None:
    """Show all that a session has changed, committed or not.

    On a terminal it uses git's pager. Piped, it is a patch for `git apply`.
    """
    if stat:
        changes = client().ask(CountChanges(session, run, unseen))
        (say_json if as_json else _say_counts)(changes)
        return
    is_for_person = sys.stdout.isatty() and not as_json
    with _opened(ExportDiff(session, exact=not is_for_person, run=run, unseen=unseen)) as patch:
        if as_json:
            _say_json(client().ask(CountChanges(session, run, unseen)), patch)
        elif not os.fstat(patch.fileno()).st_size:
            say("No changes.", err=True)
        elif is_for_person:
            from .paging import page

            project = shown(session)["project"]
            client().close()
            page(patch, project)
        else:
            client().close()
            shutil.copyfileobj(patch.buffer, sys.stdout.buffer, _PIECE)


def _opened(request: ExportDiff) -> TextIO:
    """Fetches the whole patch first, so that a slow pager holds nothing in the supervisor."""
    file = tempfile.TemporaryFile()  # noqa: SIM115  (the caller closes it)
    start: int | None = 0
    try:
        while start is not None:
            page = client().ask(replace(request, start=start))
            file.write(base64.b64decode(page["data"]))
            start = page["next"]
        file.seek(0)
    except OSError as error:
        raise Refusal(f"The patch can't be kept in {tempfile.gettempdir()}: {error.strerror}.") from None
    return io.TextIOWrapper(file, encoding="utf-8", errors="surrogateescape", newline="\n")


def _say_json(changes: ChangesJson, patch: IO[str]) -> None:
    sys.stdout.write(json.dumps(changes).removesuffix("}") + ', "patch": "')
    while piece := patch.read(_PIECE):
        sys.stdout.write(json.dumps(piece)[1:-1])
    sys.stdout.write('"}\n')


def _say_counts(changes: ChangesJson) -> None:
    from .paging import visible

    if not changes["files"]:
        say("No changes.", err=True)
        return
    width = len(str(max(changes["added"], changes["removed"]))) + 1
    lines = [(file, visible(file["path"]).replace("\n", "^J")) for file in changes["paths"]]
    for counts, what in (*lines, (changes, f"in {plural(changes['files'], 'file')}")):
        removed = f"-{counts['removed']}"
        say(f"{counts['added']:+{width}} {removed:>{width}}  {what}")
