"""Runs the installed Pi and Node to learn whether they can work. Every call blocks."""

import re
import shutil
import subprocess
from collections.abc import Sequence

from ..domain.environment import Environment
from ..domain.errors import Code, Refusal
from .diagnosis import no_model
from .launch import INSTALL, pi_command

OLDEST_PI = (1, 0, 3)
OLDEST_NODE = (22, 19, 0)
_PATIENCE = 15
# What each command for Pi last gave as its version. Asking costs a start of Pi.
_versions: dict[tuple[str, ...], tuple[int, ...]] = {}


def output_of(command: list[str], environment: Environment, cwd: str = "/") -> str | None:
    """Returns what a command prints, or None if it fails or takes too long."""
    try:
        done = subprocess.run(
            command,
            env=environment.variables,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout


def _version(command: list[str], environment: Environment) -> tuple[int, ...] | None:
    found = re.search(r"^v?(\d+)\.(\d+)\.(\d+)", output_of([*command, "--version"], environment) or "", re.M)
    return tuple(map(int, found.groups())) if found else None


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def node_version(environment: Environment) -> str:
    """Returns Node's version. Refuses if it is missing or too old."""
    node = shutil.which("node", path=environment.variables.get("PATH"))
    version = _version([node], environment) if node else None
    if version is None or version < OLDEST_NODE:
        found = f"Node {_dotted(version)} is too old" if version else "Node was not found"
        raise Refusal(
            f"{found}: Pi needs Node 22.19 or newer. Install it from nodejs.org or conda-forge.",
            Code.NOT_SET_UP,
        )
    return _dotted(version)


def pi_version(environment: Environment) -> str | None:
    """Returns Pi's version, or None if it fails for a reason that only its own error will tell.

    Refuses if Pi or Node is missing or too old.
    """
    version = _version(pi_command(environment), environment)
    if version is None:
        node_version(environment)
        return None
    _versions[tuple(pi_command(environment))] = version
    if version < OLDEST_PI:
        raise Refusal(
            f"Pi {_dotted(version)} is too old: {_dotted(OLDEST_PI)} or newer is needed. Run `{INSTALL}`.",
            Code.NOT_SET_UP,
        )
    return _dotted(version)


def last_known_version(environment: Environment) -> tuple[int, ...]:
    """Returns Pi's version, asking only if it was never asked. One that won't say counts as the oldest."""
    command = tuple(pi_command(environment))
    if command not in _versions:
        pi_version(environment)
    return _versions.get(command, OLDEST_PI)


def models(environment: Environment, cwd: str, pi: Sequence[str] = ()) -> list[str] | None:
    """Returns each usable model as provider/id, or None if Pi won't say. Refuses if there is none.

    `pi` has the words that run Pi, if those are not the usual ones.
    """
    table = output_of([*(pi or pi_command(environment)), "--list-models"], environment, cwd) or ""
    if "No models available" in table:
        # A private Pi is not on PATH.
        raise Refusal(no_model(environment.option("PI") or "pi"), Code.NOT_SET_UP)
    rows = [re.split(r"\s{2,}", line.strip()) for line in table.splitlines()]
    return [f"{row[0]}/{row[1]}" for row in rows if len(row) >= 6 and row[0] != "provider"] or None


def git_version(environment: Environment) -> str:
    if version := output_of(["git", "--version"], environment):
        version = version.strip().removeprefix("git version ")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < (2, 38):
            raise Refusal(
                f"git {version} is too old to merge worktrees safely. Install git 2.38 or newer.",
                Code.NOT_SET_UP,
            )
        return version
    raise Refusal("git was not found, so sessions can't be given worktrees. Install git.", Code.NOT_SET_UP)
