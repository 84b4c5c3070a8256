"""Where Pi keeps its files, and where we keep ours among them."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ..domain.environment import Environment

# The name of our folder among Pi's folders of sessions.
_OURS = "agent-board"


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


def new_session_file(environment: Environment, session_id: str, *, own_folder: bool = False) -> Path:
    """Returns the path for a new session's file.

    It is in a folder of our own, where Pi's /resume lists it but `pi -c` passes it over. A confined
    session gets its `own_folder`, as it must be able to write there and not to other sessions' files.
    """
    day = datetime.now(UTC).strftime("%Y-%m-%d")
    folder = f"{_OURS}-{session_id}" if own_folder else _OURS
    return (agent_folder(environment) / "sessions" / folder / f"{day}_{session_id}.jsonl").resolve()


def remove_own_folder(session_file: str) -> None:
    """Removes the folder of a confined session's file, if nothing is left in it."""
    folder = Path(session_file).parent
    if folder.name.startswith(f"{_OURS}-"):
        with suppress(OSError):
            folder.rmdir()
