"""The verbs that take a person to a session's files: `path` prints its directory, and `exec` runs there."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from ..domain.errors import Refusal
from ..protocol.request import Json
from ..protocol.sessions import Enter, FindDirectory, FindMachine
from ..protocol.transport.routes import LocalRoute
from .arguments import json_option, session_argument
from .connection import address, client, shown
from .printing import say, say_json
from .streams import only_prints

# As ssh exits when its connection is lost.
_CUT_OFF = 255


@click.command()
@session_argument
@json_option
@only_prints
def path(session: str, as_json: bool) -> None:
    """Print a session's directory, as in: cd "$(agent-board path ID)"."""
    directory = client().ask(FindDirectory(session))
    if machine := client().ask(FindMachine(session)):
        say(f"That is on {machine}. `agent-board exec` runs a command there.", err=True)
    if as_json:
        say_json({"id": shown(session)["id"], "path": directory, "machine": machine})
    elif sys.stdout.isatty():
        say(directory)
    else:
        # A script needs the very bytes of the name.
        sys.stdout.buffer.write(os.fsencode(directory) + b"\n")


@click.command("exec", context_settings={"ignore_unknown_options": True})
@session_argument
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def run_there(session: str, command: tuple[str, ...]) -> None:
    """Run a command in a session's directory, with its virtualenv and ports."""
    try:
        there = client().ask(Enter(session))
    except Refusal as refusal:
        if "machine" not in refusal.details:
            raise
        run_on_machine({"session": session}, command)
    try:
        process = subprocess.Popen(command, cwd=there["cwd"], env=there["variables"])
    except OSError as error:
        say(f"agent-board: {command[0]} can't be run in {there['cwd']}: {error.strerror}.", err=True)
        # As a shell would.
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
    # The terminal sends these two to the command as well.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: process.send_signal(received))
    status = process.wait()
    # That gives the user's repository what the command committed. It may have removed the session.
    with suppress(Refusal):
        client().ask(FindDirectory(session))
    sys.exit(status if status >= 0 else 128 - status)


def run_on_machine(place: Json, command: Sequence[str] = ()) -> NoReturn:
    """Runs a command for a `session` on another machine, or Pi on a `machine`, and exits as that does."""
    import trio

    from ..protocol.transport.program import CutOff, run_program

    client().close()
    try:
        sys.exit(trio.run(run_program, LocalRoute(address()), place, command))
    except CutOff as cut_off:
        say(f"agent-board: {cut_off}", err=True)
        sys.exit(_CUT_OFF)
