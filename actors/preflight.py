"""Checks Pi before a task is accepted, so that a refusal leaves no row and keeps the typed text."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import trio

from ..domain.environment import Environment
from ..pi import probe
from ..pi.folders import agent_folder
from ..pi.launch import pi_command
from .kernel.locks import KeyedLock
from .workers.confinement import confined_pi_for_question

# Everything that Pi's answer depends on: its command, its folder, its logins and so on.
Fingerprint = tuple[object, ...]
# Pi writes an empty auth.json when it first starts. A file of up to this size counts as missing.
_EMPTY_FILE_BYTES = 4


class Preflight:
    """Asks Pi for its version and its models.

    Asking costs two starts of Pi, so a good answer is kept until Pi or its logins change.
    """

    def __init__(self) -> None:
        self._models: dict[Fingerprint, list[str]] = {}
        self._locks = KeyedLock()

    async def models(self, environment: Environment, cwd: str, *, confined: bool = False) -> list[str]:
        """Returns the models that Pi can use, or none if that can't be found out.

        Raises Refusal for what is known to be wrong. Any other fault is left for the row to report.
        Pi loads extensions to answer, so for a confined session it is asked `confined`.
        """
        key = _fingerprint(environment)
        async with self._locks[key]:
            if key in self._models:
                return self._models[key]
            ask = partial(_ask_pi, environment, cwd, confined=confined)
            models = await trio.to_thread.run_sync(ask, abandon_on_cancel=True)
            # A Pi that fails only when it is confined must not leave others without the list.
            if models or not confined:
                self._models[key] = models
            return models


def _fingerprint(environment: Environment) -> Fingerprint:
    command = pi_command(environment)
    folder = agent_folder(environment)
    files = (Path(command[0]), folder / "models.json", folder / "auth.json")
    login_variables = sorted(name for name in environment.variables if name.endswith(("_KEY", "_TOKEN")))
    return (*command, folder, environment.variables.get("PATH"), *login_variables, *map(_modified_at, files))


def _modified_at(path: Path) -> float | None:
    has_content = path.exists() and path.stat().st_size > _EMPTY_FILE_BYTES
    return path.stat().st_mtime if has_content else None


def _ask_pi(environment: Environment, cwd: str, *, confined: bool) -> list[str]:
    """Checks Pi's version and lists its models, both at the same time."""
    with ThreadPoolExecutor() as pool:
        models = pool.submit(_list_confined if confined else probe.models, environment, cwd)
        probe.pi_version(environment)
        return models.result() or []


def _list_confined(environment: Environment, cwd: str) -> list[str] | None:
    try:
        pi = confined_pi_for_question(environment, cwd)
    except OSError:
        return None
    return probe.models(environment, cwd, pi)
