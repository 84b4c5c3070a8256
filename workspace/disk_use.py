"""Measures how much disk folders take."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from ..domain.worktree import GIT_SUFFIX, LUGGAGE_SUFFIX, SIDE_SUFFIX

# So many paths fit on any command line.
_AT_ONCE = 200


def size_of(paths: Iterable[str | Path]) -> int:
    """Returns the bytes that these take together. A file with several hard links counts once."""
    du, waiting, total = shutil.which("du", path=os.defpath) or "du", filter(os.path.lexists, paths), 0
    while some := list(islice(waiting, _AT_ONCE)):
        # It fails if a file can't be read or vanishes meanwhile, but still counts the rest.
        counted = subprocess.run([du, "-skc", "--", *some], capture_output=True, check=False)
        total += int(counted.stdout.splitlines()[-1].split()[0]) * 1024 if counted.stdout else 0
    return total


def folders_of(worktree: str) -> list[Path]:
    """Returns a worktree's folder and those beside it, which have its git and its stand-in virtualenv."""
    return [Path(worktree + suffix) for suffix in ("", SIDE_SUFFIX, GIT_SUFFIX, LUGGAGE_SUFFIX)]


def worktree_of(folder: str) -> str:
    return folder.removesuffix(SIDE_SUFFIX).removesuffix(GIT_SUFFIX).removesuffix(LUGGAGE_SUFFIX)
