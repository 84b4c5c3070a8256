"""A project's own checks, by the usual places that projects keep them."""

import re
from pathlib import Path

# A file, what it must hold, and the command.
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
    for name, sign, command in _CONVENTIONS:
        path = Path(root, name)
        if path.is_file() and re.search(sign, path.read_text(errors="replace"), re.M):
            return command
    return None
