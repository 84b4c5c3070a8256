"""The folder beside a worktree that holds what its environment needs, and goes when the worktree does.

It is not in the worktree, where linters, packagers and `git clean` would come across it. Several processes
of a worktree may be started at once, so each file is put in place whole, and only if it differs.
"""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...domain.worktree import SIDE_SUFFIX


def side_folder(worktree: str | Path) -> Path:
    return Path(f"{worktree}{SIDE_SUFFIX}")


def place_for(worktree: Path, kind: str, original: object) -> Path:
    """Returns the folder for what takes the place of one original."""
    return side_folder(worktree) / f"{kind}-{hashlib.sha256(os.fsencode(str(original))).hexdigest()[:8]}"


def put_file(path: Path, text: str, mode: int = 0o644) -> None:
    content = os.fsencode(text)
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    draft = _draft_of(path)
    draft.write_bytes(content)
    draft.chmod(mode)
    draft.replace(path)


def put_link(path: Path, target: Path) -> None:
    if not (path.is_symlink() and path.readlink() == target):
        draft = _draft_of(path)
        draft.symlink_to(target)
        draft.replace(path)


def folder_of_links(worktree: Path, original: Path, targets: Mapping[str, Path]) -> list[Path]:
    """Returns a folder with these links, to be searched before `original`. With no links, it returns none."""
    folder = place_for(worktree, "links", (original, sorted(targets)))
    for name, target in targets.items():
        put_link(folder / name, target)
    return [folder] if targets else []


def _draft_of(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{os.urandom(4).hex()}.draft")
