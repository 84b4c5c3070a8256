"""The `machine` verbs and `move`."""

import subprocess
import sys
from contextlib import suppress

import click

from ..domain.errors import Code, Refusal
from ..domain.machines import require_name
from ..domain.text import one_line
from ..protocol.machines import (
    AddMachine,
    ConnectMachine,
    ExaminedJson,
    ListMachines,
    MachineJson,
    Move,
    RemoveMachine,
    StopMachine,
    words_for_link,
)
from ..protocol.transport import ssh
from .arguments import json_option, session_argument
from .connection import address, client
from .printing import say, say_json, say_table
from .progress_line import draw_progress
from .streams import only_prints
from .visiting import run_on_machine

_SSH_FAILED = 255
_name_argument = click.argument("name")


@click.group()
def machine() -> None:
    """Add, list and look after other machines that run sessions."""


@machine.command()
@_name_argument
@click.option("--ssh", "host", metavar="HOST", help="Reach it with your own ssh, as that host.")
@click.option("--command", metavar="COMMAND", help="Or through a command that gives a shell there.")
@click.option("--env", metavar="NAME", multiple=True, help="A variable that may cross. Repeatable.")
@click.option(
    "--file", "files", metavar="PATH", multiple=True, help="An ignored file that may cross. Repeatable."
)
@json_option
def add(
    name: str,
    host: str | None,
    command: str | None,
    env: tuple[str, ...],
    files: tuple[str, ...],
    as_json: bool,
) -> None:
    """Add a machine, installing the board there if need be."""
    if (host is None) == (command is None):
        raise click.UsageError("Give either --ssh or --command.")
    require_name(name)
    _log_in(host)
    draw_progress(f"Reaching {name}…")
    try:
        examined = client().ask(AddMachine(name, host, command, env, files))
    finally:
        draw_progress("")
    _report(examined, f"Added {name}. `agent-board run --on {name}` runs a task there.", as_json=as_json)


def _log_in(host: str | None) -> None:
    """Lets ssh ask a person at a terminal for a password, or about the host's key."""
    if not host or host.startswith("-") or not sys.stdin.isatty():
        return
    # The connection is kept in the supervisor's runtime folder.
    client().ask(ListMachines())
    with suppress(FileNotFoundError):
        if subprocess.run(ssh.to_log_in(address().runtime, host), check=False).returncode == _SSH_FAILED:
            raise Refusal(f"ssh could not log in to {one_line(host)}.", Code.UNREACHABLE)


def _report(examined: ExaminedJson, done: str, *, as_json: bool) -> None:
    if as_json:
        say_json(examined)
        return
    say(done)
    for sentence in examined["missing"]:
        say(f"On {examined['name']}: {sentence}", err=True)


@machine.command("list")
@json_option
@only_prints
def list_machines(as_json: bool) -> None:
    """List the machines, and say why any is away."""
    machines = client().ask(ListMachines())
    if as_json:
        say_json(machines)
    elif machines:
        say_table([("NAME", "THROUGH", "SESSIONS", "RUNNING", "LINK"), *map(_cells, machines)])
    else:
        say("No machines yet. Add one with: agent-board machine add NAME --ssh HOST")


def _cells(each: MachineJson) -> tuple[str, ...]:
    through = one_line(each["ssh"] or each["command"] or "-", 40)
    return each["name"], through, str(each["sessions"]), str(each["running"]), words_for_link(each)


@machine.command()
@_name_argument
@json_option
def connect(name: str, as_json: bool) -> None:
    """Connect now, where ssh can ask for a password, and say what is missing there."""
    _log_in(next((each["ssh"] for each in client().ask(ListMachines()) if each["name"] == name), None))
    _report(client().ask(ConnectMachine(name)), f"Connected to {name}.", as_json=as_json)


@machine.command()
@_name_argument
def login(name: str) -> None:
    """Open Pi there, in which /login logs that machine in to a provider."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refusal("Pi needs a terminal to log in. Over ssh, add -t.")
    require_name(name)
    run_on_machine({"machine": name})


@machine.command()
@_name_argument
def stop(name: str) -> None:
    """End its supervisor. Its sessions resume when something is next asked of it."""
    client().ask(StopMachine(name))
    say(f"Stopped {name}.")


@machine.command()
@_name_argument
@click.option("--force", is_flag=True, help="Even if that leaves unlanded work there.")
def rm(name: str, force: bool) -> None:
    """Forget a machine and its rows. Nothing there is deleted."""
    for text in client().ask(RemoveMachine(name, force)):
        say(f"Never delivered: {text}", err=True)
    say(f"Removed {name}.")


@click.command()
@session_argument
@click.option("--to", required=True, metavar="NAME", help="A machine, or here.")
@json_option
def move(session: str, to: str, as_json: bool) -> None:
    """Carry a session, running or not, to another machine or back here."""
    row = client().ask(Move(session, to))
    if as_json:
        say_json(row)
        return
    say(f"{row['id']} is {'on ' + row['machine'] if row['machine'] else 'here'}.")
    for note in row["notes"]:
        say(note, err=True)
