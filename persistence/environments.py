"""Keeps the environment that each session was dispatched with.

Environments hold secrets, so they stay out of the store. They are files in the private runtime folder,
which outlast a restart of the supervisor but not a reboot.
"""

import json
import os
from functools import partial
from pathlib import Path

from ..domain.environment import Environment


class Environments:
    def __init__(self, runtime: Path) -> None:
        self._runtime = runtime
        # A copy in memory, since a logout can remove the folder from under a running supervisor.
        self._known: dict[str, Environment] = {}

    def _file(self, session_id: str) -> Path:
        return self._runtime / f"{session_id}.env"

    def get(self, session_id: str) -> Environment | None:
        try:
            return Environment(**json.loads(self._file(session_id).read_bytes()))
        except (OSError, ValueError):
            return self._known.get(session_id)

    def put(self, session_id: str, environment: Environment) -> None:
        # Most sessions of a board have one environment, and can share it.
        self._known[session_id] = next((e for e in self._known.values() if e == environment), environment)
        # Not `asdict`, whose deep copy would take most of the time.
        fields = {"variables": environment.variables, "cwd": environment.cwd, "umask": environment.umask}
        with open(self._file(session_id), "w", opener=partial(os.open, mode=0o600)) as file:
            file.write(json.dumps(fields))

    def forget(self, session_id: str) -> None:
        self._known.pop(session_id, None)
        self._file(session_id).unlink(missing_ok=True)
