"""Registers our extension with the user's own Pi, and takes it out again."""

import json
import sys
from contextlib import suppress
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


def point_at_this_installation(environment: Environment, store: Path) -> None:
    """Has the registered extension run this copy of agent-board, which now supervises Pi's default store.

    It may have been registered by an older copy at another path, whose verbs this supervisor would refuse.
    """
    path = _note(environment)
    if store != (path.parent / "agent-board").resolve():
        return
    note = read_json(path)
    match note.get("command"):
        case [python, *arguments] if arguments[-2:] == ["-m", "agent_board"] and python != sys.executable:
            note["command"] = [sys.executable, *arguments]
            with suppress(OSError):
                draft = path.with_suffix(".new")
                draft.write_text(json.dumps(note, indent=2) + "\n")
                draft.replace(path)


def remove(environment: Environment) -> bool:
    """Unregisters the extension, and says whether it was registered."""
    package = read_json(_note(environment)).get("package")
    if package:
        output_of([*pi_command(environment), "remove", package], environment)
        _note(environment).unlink()
    return bool(package)
