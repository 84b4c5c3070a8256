"""Keeps ssh working under bubblewrap for a user who is not root.

Inside, root's files seem to be nobody's, and ssh refuses to include such a file in its settings. So each one
that it includes is covered with a copy that is the user's.
"""

import glob
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ...domain.confinement.mounts import Access, Mount
from ..files import replace_file

_INCLUDE = re.compile(r"^[ \t]*include[ \t=]+(.+)", re.IGNORECASE | re.MULTILINE)
# As in ssh.
_DEEPEST = 16


def ssh_mounts(variables: Mapping[str, str]) -> list[Mount]:
    if os.getuid() == 0:
        return []
    home = Path(variables.get("HOME") or Path.home())
    system, own = Path("/etc/ssh/ssh_config"), home / ".ssh/config"
    files = {*_included(system, system.parent, home), own, *_included(own, own.parent, home)}
    mounts = []
    for file in sorted(files):
        with suppress(OSError):
            if file.stat().st_uid != os.getuid():
                mounts.append(Mount(Access.READ, str(file.resolve()), str(_copy_of(file, home))))
    return mounts


def _included(file: Path, folder: Path, home: Path, depth: int = 0) -> Iterator[Path]:
    """Yields the files that a file of settings includes, at any depth. Relative ones are in `folder`."""
    with suppress(OSError):
        lines = _INCLUDE.findall(os.fsdecode(file.read_bytes())) if depth < _DEEPEST else []
        for pattern in (word.strip('"') for line in lines for word in line.split()):
            absolute = home / pattern[2:] if pattern.startswith("~/") else folder / pattern
            for found in map(Path, glob.glob(str(absolute))):  # noqa: PTH207  (the pattern is absolute)
                yield found
                yield from _included(found, folder, home, depth + 1)


def _copy_of(file: Path, home: Path) -> Path:
    content = file.read_bytes()
    copy = home / ".cache/agent-board/ssh" / hashlib.sha256(content).hexdigest()[:16]
    if not copy.exists():
        replace_file(copy, content, 0o600)
    return copy
