"""Reads what a repository has for setting up its worktrees."""

import hashlib
from pathlib import Path

from ..domain.set_up import SETUP_KEY, SETUP_SCRIPT, Script
from .runner import Git


def saved_command(git: Git) -> str | None:
    """Returns the set-up command. It is empty if the user wants none, and None if they have not said."""
    command = git.look_up("config", "--get", SETUP_KEY)
    return command and command.strip()


def find_script(checkout: str) -> Script | None:
    path = Path(checkout, SETUP_SCRIPT)
    return Script(str(path), hashlib.sha256(path.read_bytes()).hexdigest()) if path.is_file() else None
