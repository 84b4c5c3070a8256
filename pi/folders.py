"""Where Pi keeps its files, and where we keep ours among them."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from attrs import evolve

from ..domain.environment import Environment
from ..domain.errors import Code, Refusal
from .preferences import session_folder_setting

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


def sessions_folder(environment: Environment, directory: str) -> Path:
    """Returns the folder under which a Pi that was started in a directory would keep its sessions."""
    own = agent_folder(environment)
    chosen = environment.variables.get("PI_CODING_AGENT_SESSION_DIR") or session_folder_setting(
        own, directory
    )
    if "\0" in chosen:
        raise Refusal("Pi's sessionDir setting has a NUL in it. Correct it.", Code.NOT_SET_UP)
    return resolved(chosen, evolve(environment, cwd=directory)) if chosen else own / "sessions"


def new_session_file(environment: Environment, directory: str, session_id: str) -> Path:
    """Returns the path for the file of a new session in a directory.

    It is in a folder of our own, which `pi -c` passes over: that would be a second writer of the file.
    """
    day = datetime.now(UTC).strftime("%Y-%m-%d")
    return (sessions_folder(environment, directory) / _OURS).resolve() / f"{day}_{session_id}.jsonl"


def in_own_folder(session_file: str, session_id: str) -> Path:
    """Returns where a confined session's file goes, as it must write there and not to others' files."""
    file = Path(session_file)
    return file.parent.with_name(f"{_OURS}-{session_id}") / file.name


def remove_own_folder(session_file: str) -> None:
    """Removes the folder of a confined session's file, if nothing is left in it."""
    folder = Path(session_file).parent
    if folder.name.startswith(f"{_OURS}-"):
        with suppress(OSError):
            folder.rmdir()
