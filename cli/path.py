"""The `path` verb, which prints a session's directory."""

import os
import sys
from pathlib import Path

import click

from ..domain.errors import Code, Refusal
from ..domain.worktree import why_no_directory
from .arguments import json_option, session_argument
from .connection import shown
from .printing import say, say_json
from .streams import only_prints


@click.command()
@session_argument
@json_option
@only_prints
def path(session: str, as_json: bool) -> None:
    """Print a session's directory, as in: cd "$(agent-board path ID)"."""
    row = shown(session)
    directory, worktree = row["cwd"], row["worktree"]
    if not Path(directory).is_dir():
        why = why_no_directory(worktree["status"] if worktree else None, directory)
        raise Refusal(f"{row['id']} {why}", Code.WRONG_STATE)
    if as_json:
        say_json({"id": row["id"], "path": directory})
    elif sys.stdout.isatty():
        say(directory)
    else:
        # A script needs the very bytes of the name.
        sys.stdout.buffer.write(os.fsencode(directory) + b"\n")
