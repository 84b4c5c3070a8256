"""Finds the command that runs a project's tests, by looking where projects usually keep it."""

import re
from pathlib import Path

# Each entry has a file, a pattern that the file must contain, and the command. The first that fits is used.
_CONVENTIONS = (
    (".ci/run", "", "bash .ci/run"),
    ("scripts/test", "", "scripts/test"),
    ("Makefile", r"^test:", "make test"),
    ("package.json", r'"test"\s*:\s*"(?!echo)', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pyproject.toml", r"pytest", "python3 -m pytest"),
)


def usual_check(root: str) -> str | None:
    """Returns the check for the project at `root`, or None if it follows none of the conventions."""
    for name, pattern, command in _CONVENTIONS:
        path = Path(root, name)
        if path.is_file() and re.search(pattern, path.read_text(errors="replace"), re.M):
            return command
    return None
