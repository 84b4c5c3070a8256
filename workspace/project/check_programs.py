"""Finds a program that a check names by its path, but that a new worktree will lack.

The usual one is `.venv/bin/pytest`. Such a check fails in every session, however good its work is.
"""

import os
import re

from ..runner import Git
from .git_config import saved_check, saved_set_up
from .set_up import find_script

_RELATIVE_PATH = re.compile(r"(?<![^\s;&|(\"'])[\w.@+-]+(?:/[\w.@+-]+)+")


def missing_program(git: Git, own_check: str | None, subfolder: str) -> str | None:
    """Returns the program's path, as the check has it. `git` is at the root of the user's checkout.

    The session's own check runs in `subfolder`. Without one, it has the repository's, which runs at the root.
    """
    check, place = (own_check, git.folder / subfolder) if own_check else (saved_check(git), git.folder)
    paths = _RELATIVE_PATH.findall(check or "")
    programs = [path for path in paths if os.access(place / path, os.X_OK) and (place / path).is_file()]
    # Any of these may put the program there.
    if not programs or saved_set_up(git) or find_script(str(git.folder)):
        return None
    if (git.folder / ".worktreeinclude").exists():
        return None
    return next((path for path in programs if _is_left_out(git.at(place), path)), None)


def _is_left_out(git: Git, path: str) -> bool:
    """True if git lists the file as untracked or ignored. What a submodule has is not listed."""
    return bool(git.look_up("ls-files", "--others", "--", f":(literal){path}"))
