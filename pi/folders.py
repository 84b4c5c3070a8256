"""Finds Pi's agent folder and the board's store, as an environment names them."""

from pathlib import Path

from ..domain.environment import Environment
from ..domain.machines import GIVEN, replica_around


def resolved(path: str, environment: Environment) -> Path:
    """Returns a path from an environment variable, with ~ and a relative path read in that environment."""
    if path == "~" or path.startswith("~/"):
        path = (environment.variables.get("HOME") or str(Path.home())) + path[1:]
    return Path(environment.cwd, path)


def agent_folder(environment: Environment) -> Path:
    """Returns the folder of Pi's settings, logins and sessions."""
    return resolved(environment.variables.get("PI_CODING_AGENT_DIR") or "~/.pi/agent", environment)


def store_folder(environment: Environment) -> Path:
    chosen = environment.option("ROOT")
    return (resolved(chosen, environment) if chosen else agent_folder(environment) / "agent-board").resolve()


def worktrees_folder(environment: Environment, store: Path, setting: str | None) -> Path:
    """Returns where new worktrees go.

    By default no folder on the way has a name that begins with a dot, as servers and test runners pass over
    files in such a path. A service's unit names even the default store, which is not choosing it.
    """
    is_default = store == (agent_folder(environment) / "agent-board").resolve()
    is_hidden = any(name.startswith(".") for name in store.parts)
    if setting is None and not (is_default and (is_hidden or not environment.option("ROOT"))):
        return store / "trees"
    return resolved(setting or "~/agent-board-worktrees", environment).resolve()


def users_folder(agent_folder: Path, directory: str) -> Path:
    """Returns the folder with the user's trust decisions, instructions, agents and skills for a directory.

    In a replica that is what the hub has given it of their own agent folder, and not this machine's.
    """
    replica = replica_around(directory)
    return Path(replica, GIVEN, "files", "pi") if replica else agent_folder
