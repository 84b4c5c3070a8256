"""The `machine` verbs and `move`."""

import subprocess
import sys
from contextlib import suppress
from typing import Any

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
    ReadManifest,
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
@click.option("--ssh", metavar="HOST", help="Reach it with your own ssh, as that host.")
@click.option("--command", metavar="COMMAND", help="Or through a command that gives a shell there.")
@click.option("--slurm", metavar="OPTIONS", help="Run it as a batch job, with these options of sbatch.")
@click.option("--folder", metavar="PATH", help="With --slurm: a folder that all nodes share, for its store.")
@click.option("--kubernetes", metavar="CONTEXT", help="Run it as a pod, in this context of kubectl.")
@click.option("--image", metavar="IMAGE", help="With --kubernetes: an image with Python, git and Pi.")
@click.option("--secret", metavar="NAME", help="With --kubernetes: a Secret with keys, as variables.")
@click.option("--namespace", metavar="NAME", help="With --kubernetes: one other than the context's.")
@click.option("--max-running", type=int, metavar="N", help="How many sessions run there at once.")
@click.option("--env", metavar="NAME", multiple=True, help="A variable that may cross. Repeatable.")
@click.option(
    "--file", "files", metavar="PATH", multiple=True, help="An ignored file that may cross. Repeatable."
)
@json_option
def add(as_json: bool, **table: Any) -> None:
    """Add a machine or a cluster, installing the board there if need be."""
    request = AddMachine(**table)
    name = request.name
    if all(table[way] is None for way in ("ssh", "command", "slurm", "kubernetes")):
        raise click.UsageError("Give --ssh, --command, --slurm or --kubernetes.")
    require_name(name)
    _log_in(request.ssh)
    draw_progress(f"Reaching {name}…")
    try:
        examined = client().ask(request)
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
    through = one_line(each["through"] or "-", 40)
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
@only_prints
def manifest(name: str) -> None:
    """Print what a machine on Kubernetes is made of, for `kubectl apply`."""
    say_json(client().ask(ReadManifest(name)))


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
    """End its supervisor, job or pod. Its sessions resume when something is next asked of it."""
    client().ask(StopMachine(name))
    say(f"Stopped {name}.")


@machine.command()
@_name_argument
@click.option("--force", is_flag=True, help="Even if that leaves unlanded work there.")
def rm(name: str, force: bool) -> None:
    """Forget a machine and its rows. No session there is deleted."""
    for sentence in client().ask(RemoveMachine(name, force)):
        say(sentence, err=True)
    say(f"Removed {name}.")


@click.command()
@session_argument
@click.option("--to", required=True, metavar="NAME", help="A machine, here, or any.")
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
