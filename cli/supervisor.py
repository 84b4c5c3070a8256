"""The `supervisor` verbs, and `--no-ui`.

They control it with signals and not through its socket, so they work on a supervisor of any version.
"""

import json
import os
import plistlib
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from ..domain.errors import Code, Refusal
from ..persistence.settings import load_settings
from ..protocol.transport.address import Address
from ..protocol.transport.routes import RESTART, THIS_COMMAND, open_socket, send_signal
from .arguments import json_option
from .connection import address
from .printing import say, say_json
from .streams import only_prints

_COMMAND = [*THIS_COMMAND, "--no-ui"]
# Longer than the supervisor's wait for running tools.
_PATIENCE = 60
# What a service needs to find Pi and the store. Keys are left out on purpose.
_UNIT_VARIABLES = ("PATH", "PI_CODING_AGENT_DIR", "AGENT_BOARD_PI")


def run_in_foreground() -> None:
    """Runs the supervisor in this process, which a restart replaces with the installed version."""
    from ..actors.process import supervise

    if supervise(address(), on_demand=False) == "restart":
        # The same pid, so that a service manager sees no exit.
        os.execv(sys.executable, _COMMAND)


@click.group()
def supervisor() -> None:
    """Check, stop or restart the supervisor."""


@supervisor.command()
@json_option
@only_prints
def status(as_json: bool) -> None:
    """Say whether it runs. Starts nothing."""
    where = address()
    pid = where.pid()
    if as_json:
        socket = str(where.socket) if pid else None
        say_json(
            {
                "running": pid is not None,
                "pid": pid,
                "store": str(where.root),
                "socket": socket,
                "log": str(where.log_file),
            }
        )
    else:
        say(f"Running as pid {pid} for {where.root}." if pid else "Not running. It starts when it is needed.")


@supervisor.command()
def start() -> None:
    """Start it in the background, unless it runs already."""
    open_socket(address()).close()
    say(f"Running as pid {address().pid()}.")


@supervisor.command()
def stop() -> None:
    """Stop it. Interrupted sessions resume when it next starts."""
    import psutil

    where = address()
    pid = send_signal(where, signal.SIGTERM)
    if pid is None:
        say("Not running.")
        return
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        _wait(where, lambda: process.status() == psutil.STATUS_ZOMBIE or not process.is_running())
    say("Stopped.")


@supervisor.command()
def restart() -> None:
    """Restart it once running tools have finished, as after an upgrade."""
    where = address()
    # The next one would refuse to start.
    load_settings(where.root)
    before = where.started
    if send_signal(where, RESTART):
        _wait(where, lambda: where.started != before or not where.is_held())
        # One in the foreground starts itself again.
        if where.foreground:
            _wait(where, lambda: where.started != before)
    click.get_current_context().invoke(start)


def _wait(where: Address, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise Refusal(
                f"The supervisor has not left after {_PATIENCE} s. See {where.log_file}.", Code.UNREACHABLE
            )
        time.sleep(0.02)


@supervisor.command()
@click.option("--format", "kind", type=click.Choice(["systemd", "launchd"]), help="Default: this system's.")
@only_prints
def unit(kind: str | None) -> None:
    """Print a systemd user unit or a launchd plist."""
    variables = {name: os.environ[name] for name in _UNIT_VARIABLES if name in os.environ}
    variables["AGENT_BOARD_ROOT"] = str(address().root)
    if kind == "launchd" or (kind is None and sys.platform == "darwin"):
        plist = {
            "Label": "agent-board",
            "ProgramArguments": _COMMAND,
            "EnvironmentVariables": variables,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "AbandonProcessGroup": True,
            # Otherwise launchd throttles the processor and the disk for it and all its sessions.
            "ProcessType": "Interactive",
            # Otherwise it is killed while it is still ending its workers.
            "ExitTimeOut": _PATIENCE,
            # Otherwise the reason why it can't start is lost.
            "StandardErrorPath": str(Path.home() / "Library/Logs/agent-board.log"),
        }
        click.echo(plistlib.dumps(plist).decode(), nl=False)
        return
    lines = [
        "[Unit]",
        "Description=Agent Board supervisor",
        "\n[Service]",
        f"ExecStart={' '.join(_quoted(word).replace('$', '$$') for word in _COMMAND)}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        "# The supervisor ends its own workers, and leaves the servers that idle sessions started.",
        "KillMode=process",
        "# A session's process that runs out of memory must not take the others along.",
        "OOMPolicy=continue",
        "Restart=on-failure",
        "RestartSec=5",
        "\n[Install]",
        "WantedBy=default.target",
    ]
    click.echo("\n".join(lines))


def _quoted(word: str) -> str:
    """Quotes a word for a systemd unit."""
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")
