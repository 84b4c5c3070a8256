"""Encloses the board's own git commands in a worktree, whichever part of the board runs them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...domain.confinement.enclosure import Enclosure
from ...domain.confinement.mounts import Access, Mount
from .bubblewrap import enclosed

# These git commands run no hook, filter or other program, so they are spared the time that enclosing takes.
RUN_NO_PROGRAM = (
    "config", "diff-tree", "for-each-ref", "ls-tree", "merge-base", "mktree", "rev-list", "rev-parse",
)  # fmt: skip


def only_lists_files(arguments: Sequence[str]) -> bool:
    """True if a command runs no program either, once git's file system monitor is turned off."""
    return arguments[0] == "ls-files" and "--modified" not in arguments


def enclosed_git(words: Sequence[str], enclosure: Enclosure, variables: Mapping[str, str]) -> list[str]:
    """Returns the words that run a git command, which may write to the index and objects that it is given."""
    index, objects = variables.get("GIT_INDEX_FILE"), variables.get("GIT_OBJECT_DIRECTORY")
    folders = [*([Path(index).parent] if index else []), *([Path(objects)] if objects else [])]
    more = [Mount(Access.WRITE, str(folder.resolve())) for folder in folders]
    return enclosed(words, "/", variables, enclosure, more)
