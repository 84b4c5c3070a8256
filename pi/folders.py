"""Where Pi keeps things."""

from datetime import UTC, datetime
from pathlib import Path

from ..domain.environment import Environment


def resolved(path: str, environment: Environment) -> Path:
    """A path from a variable, as its owner's shell would read it."""
    if path == "~" or path.startswith("~/"):
        path = (environment.variables.get("HOME") or str(Path.home())) + path[1:]
    return Path(environment.cwd, path)


def agent_folder(environment: Environment) -> Path:
    return resolved(environment.variables.get("PI_CODING_AGENT_DIR") or "~/.pi/agent", environment)


def store_folder(environment: Environment) -> Path:
    chosen = environment.option("ROOT")
    return (resolved(chosen, environment) if chosen else agent_folder(environment) / "agent-board").resolve()


def new_session_file(environment: Environment, session_id: str) -> Path:
    """In a folder of our own, Pi's /resume lists a session and `pi -c` passes it over."""
    day = datetime.now(UTC).strftime("%Y-%m-%d")
    return (agent_folder(environment) / "sessions" / "agent-board" / f"{day}_{session_id}.jsonl").resolve()
