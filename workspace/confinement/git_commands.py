"""Confines the board's own git commands in a confined worktree, whichever part of the board runs them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...domain.confinement.enclosure import Enclosure
from ...domain.confinement.mounts import Access, Mount
from .bubblewrap import confined
from .own_git import OwnGit

# These git commands run no hook, filter or other program, so they are spared the time that confining takes.
ONLY_READING = ("rev-parse", "rev-list", "merge-base", "for-each-ref")


def confined_git(words: Sequence[str], own: OwnGit, variables: Mapping[str, str]) -> list[str]:
    repository = own.repository
    checkout = repository.parent if repository.name == ".git" else repository
    # A worktree is in `trees`, which is in the store.
    protected = (str(checkout), str(own.worktree.parent.parent))
    enclosure = Enclosure(str(checkout), str(own.worktree), None, protected)
    # A scratch index is in a temporary folder of its own.
    index = variables.get("GIT_INDEX_FILE")
    more = [Mount(Access.WRITE, str(Path(index).parent.resolve()))] if index else []
    return confined(words, "/", variables, enclosure, more)
