"""Checking Pi before a task is accepted, so that a refusal leaves no row and keeps the typed text."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...pi import probe
from ...pi.folders import agent_folder
from ...pi.launch import pi_command


class Preflight:
    """Asking costs two starts of Pi, so a good answer is kept until Pi or its logins change."""

    def __init__(self) -> None:
        self._models: dict[tuple[object, ...], list[str]] = {}
        self._asking: dict[tuple[object, ...], trio.Lock] = defaultdict(trio.Lock)

    async def models(self, environment: Environment, cwd: str) -> list[str]:
        """Raises Refusal for what is known to be wrong. Any other fault is left for the row to report."""
        command, folder = pi_command(environment), agent_folder(environment)
        files = (Path(command[0]), folder / "models.json", folder / "auth.json")
        keys = sorted(name for name in environment.variables if name.endswith(("_KEY", "_TOKEN")))
        key = (*command, folder, environment.variables.get("PATH"), *keys, *map(_stamp, files))
        async with self._asking[key]:
            if key not in self._models:
                self._models[key] = await _ask(environment, cwd)
        return self._models[key]


def _stamp(path: Path) -> float | None:
    # Pi writes an empty auth.json when it first starts.
    return path.stat().st_mtime if path.exists() and path.stat().st_size > 4 else None


async def _ask(environment: Environment, cwd: str) -> list[str]:
    def both() -> list[str]:
        with ThreadPoolExecutor() as pool:
            models = pool.submit(probe.models, environment, cwd)
            probe.pi_version(environment)
            return models.result() or []

    return await trio.to_thread.run_sync(both, abandon_on_cancel=True)
