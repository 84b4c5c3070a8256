"""Where Pi keeps its session files, and where those of the board's sessions go among them."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ..domain.environment import Environment
from ..domain.errors import Code, Refusal
from .folders import agent_folder, resolved
from .preferences import session_folder_setting

# The name of our folder among Pi's folders of sessions.
_OURS = "agent-board"


def sessions_folder(environment: Environment, directory: str) -> Path:
    """Returns the folder under which a Pi that was started in a directory would keep its sessions."""
    own = agent_folder(environment)
    chosen = environment.variables.get("PI_CODING_AGENT_SESSION_DIR") or session_folder_setting(
        own, directory
    )
    if "\0" in chosen:
        raise Refusal("Pi's sessionDir setting has a NUL in it. Correct it.", Code.NOT_SET_UP)
    return resolved(chosen, replace(environment, cwd=directory)) if chosen else own / "sessions"


def new_session_file(environment: Environment, directory: str, session_id: str, stay: int = 0) -> Path:
    """Returns the path for the file of a new session in a directory.

    It is in a folder of our own, which `pi -c` passes over: that would be a second writer of the file.
    Each further `stay` on a machine has a file of its own, as two machines may share their home folder.
    """
    day = datetime.now(UTC).strftime("%Y-%m-%d") + (f"-{stay}" if stay else "")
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
