"""Takes dependencies and caches out of a worktree that stays. Its set-up runs again before its next use."""

import os
from pathlib import Path

from ...domain.worktree import Worktree
from .. import furnishings
from ..runner import Git
from .removal import aside_folder


def set_aside(git: Git, worktree: Worktree, folders: list[Path], operation_id: str) -> None:
    """Moves each out whole, so that a kill leaves no half of one for an installer to trust."""
    aside = aside_folder(worktree, operation_id)
    aside.mkdir(exist_ok=True)
    if not all(folder.name == "__pycache__" for folder in folders):
        furnishings.note_set_up_at(git.at(worktree.path), furnishings.CLEANED)
    for folder in folders:
        folder.rename(aside / os.urandom(6).hex())
