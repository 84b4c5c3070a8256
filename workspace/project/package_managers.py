"""Tells from a project's lock files which package managers it uses, and how each installs and runs things."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from attrs import frozen

from ..files import read_text


@frozen
class PackageManager:
    name: str
    language: Literal["python", "javascript"]
    lock_file: str
    # Installs exactly what the lock file says, and never rewrites that.
    install: str
    # Put before a program (Python) or the name of a script (JavaScript), this runs it for the project.
    run: str


_YARN_BERRY = PackageManager("yarn", "javascript", "yarn.lock", "yarn install --immutable", "yarn")
# Of two for one language the first wins. npm is last, as its lock file is the one that is left by accident.
_MANAGERS = (
    PackageManager("uv", "python", "uv.lock", "uv sync --frozen", "uv run --frozen"),
    PackageManager("poetry", "python", "poetry.lock", "poetry install --no-interaction", "poetry run"),
    PackageManager("pnpm", "javascript", "pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm"),
    PackageManager("yarn", "javascript", "yarn.lock", "yarn install --frozen-lockfile", "yarn"),
    PackageManager("bun", "javascript", "bun.lock", "bun install --frozen-lockfile", "bun run"),
    PackageManager("bun", "javascript", "bun.lockb", "bun install --frozen-lockfile", "bun run"),
    PackageManager("npm", "javascript", "npm-shrinkwrap.json", "npm ci", "npm"),
    PackageManager("npm", "javascript", "package-lock.json", "npm ci", "npm"),
)
LOCK_FILES = tuple(manager.lock_file for manager in _MANAGERS)


def package_managers(folder: Path, lock_files: Collection[str] = LOCK_FILES) -> dict[str, PackageManager]:
    """Returns the manager of each language that has one of these lock files in the folder."""
    found = [
        each for each in _MANAGERS if each.lock_file in lock_files and (folder / each.lock_file).is_file()
    ]
    declared = re.search(r'"packageManager"\s*:\s*"(\w+)@', read_text(folder / "package.json"))
    if declared:
        found.sort(key=lambda manager: manager.name != declared[1])
    chosen: dict[str, PackageManager] = {}
    for manager in found:
        # Yarn 2 and later write YAML, which begins with this key.
        is_berry = manager.name == "yarn" and "__metadata:" in read_text(folder / "yarn.lock", 1000)
        chosen.setdefault(manager.language, _YARN_BERRY if is_berry else manager)
    return chosen
