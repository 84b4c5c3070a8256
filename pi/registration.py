"""Registers our extension with the user's own Pi, and takes it out again."""

import json
from pathlib import Path

from ..domain.environment import Environment
from ..domain.errors import Code, Refusal
from .folders import agent_folder
from .launch import EXTENSION, pi_command
from .preferences import read_json
from .probe import output_of, pi_version


def _note(environment: Environment) -> Path:
    """Returns the file that tells the extension how to run agent-board, and us which copy is registered."""
    return agent_folder(environment) / "agent-board.json"


def install(environment: Environment, command: list[str]) -> None:
    """Registers this copy of the extension in place of any other. It will run the verbs with `command`."""
    pi_version(environment)
    # Two copies would register every tool twice, and Pi would refuse to start.
    remove(environment)
    if output_of([*pi_command(environment), "install", str(EXTENSION)], environment) is None:
        raise Refusal(f"`pi install {EXTENSION}` failed. Run it to see why.", Code.NOT_SET_UP)
    note = {"package": str(EXTENSION), "command": command, "pi": environment.option("PI") or "pi"}
    _note(environment).write_text(json.dumps(note, indent=2) + "\n")


def describe(environment: Environment) -> str:
    """Says whether the extension is registered, and refuses if it is another installation's."""
    package = read_json(_note(environment)).get("package")
    if package and package != str(EXTENSION):
        raise Refusal(
            f"Pi has the extension of another installation, in {package}. "
            "Run `agent-board install-extension`.",
            Code.NOT_SET_UP,
        )
    return "installed" if package else "not installed"


def remove(environment: Environment) -> bool:
    """Unregisters the extension, and says whether it was registered."""
    package = read_json(_note(environment)).get("package")
    if package:
        output_of([*pi_command(environment), "remove", package], environment)
        _note(environment).unlink()
    return bool(package)
