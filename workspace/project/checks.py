"""Finds the command that runs a project's tests, by looking where projects usually keep it."""

import re
import shlex
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..files import read_text
from ..runner import Git
from .package_managers import package_managers


def _package_script(git: Git) -> str:
    manager = package_managers(git.folder).get("javascript")
    return f"{manager.run if manager else 'npm'} test"


def _pytest(git: Git) -> str:
    manager = package_managers(git.folder).get("python")
    if manager is None:
        return "python3 -m pytest"
    if manager.name != "uv":
        return f"{manager.run} python -m pytest"
    # A lock file that is not committed is not in a worktree, and with --frozen uv would refuse to make one.
    is_committed = git.look_up("cat-file", "-e", f"HEAD:{manager.lock_file}") is not None
    words = [*_uv_options_for_pytest(git.folder), "python", "-m", "pytest"]
    return f"{manager.run if is_committed else 'uv run'} {shlex.join(words)}"


def _uv_options_for_pytest(root: Path) -> list[str]:
    """Names the extra or the group that has pytest, unless uv installs that unasked."""

    def has_pytest(requirements: Any) -> bool:
        return bool(re.search(r"['\"]pytest\b", str(requirements)))

    try:
        manifest = tomllib.loads(read_text(root / "pyproject.toml"))
        project, groups = manifest.get("project", {}), manifest.get("dependency-groups", {})
        if has_pytest([project.get("dependencies"), groups.get("dev")]):
            return []
        lists = {"--group": groups, "--extra": project.get("optional-dependencies", {})}
        having = [
            f"{flag}={name}" for flag in lists for name, each in lists[flag].items() if has_pytest(each)
        ]
    except (tomllib.TOMLDecodeError, AttributeError):
        # uv itself will say what is wrong with the file.
        return []
    return having[:1]


# Each entry has a file, a pattern that the file must contain, and the command or a function that finds it.
# The first that fits is used.
_CONVENTIONS: tuple[tuple[str, str, str | Callable[[Git], str]], ...] = (
    (".ci/run", "", "bash .ci/run"),
    ("scripts/test", "", "scripts/test"),
    ("Makefile", r"^test:", "make test"),
    ("package.json", r'"test"\s*:\s*"(?!echo)', _package_script),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pyproject.toml", r"pytest", _pytest),
    ("pytest.ini", "", _pytest),
    ("setup.cfg", r"^\[tool:pytest\]", _pytest),
    ("tox.ini", r"^\[pytest\]", _pytest),
)


def usual_check(git: Git) -> str | None:
    """Returns the check for the checkout that `git` is at the root of, or None if no convention fits."""
    for name, pattern, command in _CONVENTIONS:
        path = git.folder / name
        if path.is_file() and re.search(pattern, read_text(path), re.M):
            return command if isinstance(command, str) else command(git)
    return None
