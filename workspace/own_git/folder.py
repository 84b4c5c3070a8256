"""The git folder that each of the board's worktrees has to itself.

An ordinary worktree shares the repository's config, hooks, stash and refs, and so can change them. Ours is
registered as an ordinary one, and then its `.git` file is pointed at a folder beside it:

    NAME/                    the worktree
    NAME.own-git/
        worktree.json        the `Ties` below
        branch               the name of the session's branch, for the hook in by_hand.py
        followed.json        the user's refs, hooks and settings as they were last copied in
        discarded            the paths of which something was discarded
        board-config         settings that the board makes for this worktree
        guarded/             a copy of the work, while the set-up runs again
        kept/                objects that only the worktree needs, out of reach of `git gc` on either side
        git/                 a git folder, which borrows the user's objects and those above

Only the last can be written to from behind a fence.

Git's record of the worktree stays in the user's repository. It has `git worktree list` show the worktree,
and keeps the user from checking out or deleting the session's branch.
"""

import json
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

import cattrs
from attrs import evolve, frozen

from ...domain.confinement.enclosure import Enclosure
from ...domain.worktree import GIT_SUFFIX
from ..durability import flush
from ..files import locked, replace_file
from ..git_folders import git_folder

_TIES = "worktree.json"


@frozen
class Ties:
    """What ties a worktree to the user's repository."""

    # The repository's main checkout, its git folder, and git's record of the worktree in that.
    project: str
    repository: str
    record: str
    object_format: str
    # The ref of the one branch that goes to the repository, and the commit at which both sides last had it.
    branch: str | None = None
    given: str | None = None
    # Why the repository can't take the branch as the worktree has it, in sentences.
    held_back: str | None = None
    # The digests of the user's refs, settings, and hooks and the like, when those were last copied in.
    followed_settings: str | None = None
    followed_refs: str | None = None
    followed_files: str | None = None
    # What the board's own git commands run in here, as they may run hooks that the session has rewritten.
    enclosure: Enclosure | None = None


@lru_cache(maxsize=256)
def _parsed(text: bytes) -> Ties:
    return cattrs.structure(json.loads(text), Ties)


@frozen
class OwnGit:
    worktree: Path
    home: Path

    @classmethod
    def beside(cls, worktree: str | Path) -> Self:
        """Returns the git folder of the worktree at this path. Neither need exist."""
        return cls(Path(worktree), Path(f"{worktree}{GIT_SUFFIX}"))

    @classmethod
    def around(cls, path: Path) -> Self | None:
        """Returns the git folder of the board's worktree that `path` is in, if it is in one."""
        for folder in (path, *path.parents):
            with suppress(OSError, RuntimeError, ValueError):
                if not (folder / ".git").is_file():
                    continue
                if (own := cls.beside(folder)).exists:
                    return own
                # A worktree that has been set aside has another name.
                if (own := cls(folder, git_folder(folder).parent)).exists:
                    return own
        return None

    @property
    def exists(self) -> bool:
        return (self.home / _TIES).is_file()

    @property
    def folder(self) -> Path:
        return self.home / "git"

    @property
    def boards_config(self) -> Path:
        return self.home / "board-config"

    @property
    def kept_objects(self) -> Path:
        return self.home / "kept"

    @property
    def branch_file(self) -> Path:
        """Has the branch of the ties too, where a shell script can read it."""
        return self.home / "branch"

    @property
    def is_named_by_worktree(self) -> bool:
        """False once the worktree's `.git` has gone, or `git worktree repair` has pointed it elsewhere."""
        with suppress(OSError):
            return (self.worktree / ".git").read_bytes() == self._pointer
        return False

    @property
    def _pointer(self) -> bytes:
        return os.fsencode(f"gitdir: {self.folder}\n")

    def discarded_paths(self) -> set[str]:
        """Returns the files of which the user has discarded something, which commits may still have."""
        with suppress(FileNotFoundError):
            return set(os.fsdecode((self.home / "discarded").read_bytes()).split("\0"))
        return set()

    def note_discarded(self, paths: Iterable[str]) -> None:
        replace_file(self.home / "discarded", "\0".join({*self.discarded_paths(), *paths}))

    def point_worktree_here(self) -> None:
        # In place, as a process behind a fence has this very file mounted.
        (self.worktree / ".git").write_bytes(self._pointer)
        flush([self.worktree / ".git"])

    def ties(self) -> Ties:
        """Raises OSError if they have gone, or a power cut has left their file empty."""
        try:
            return _parsed((self.home / _TIES).read_bytes())
        except ValueError:
            raise OSError(f"{self.home / _TIES} is damaged") from None

    def save(self, ties: Ties) -> None:
        if ties.branch and not self.branch_file.exists():
            replace_file(self.branch_file, f"{ties.branch}\n")
        replace_file(self.home / _TIES, json.dumps(cattrs.unstructure(ties)))

    def locked(self) -> AbstractContextManager[None]:
        """Hold this from reading the ties until they are saved."""
        return locked(self.home / "lock")

    def enclose(self, enclosure: Enclosure | None) -> None:
        with self.locked():
            if (ties := self.ties()).enclosure != enclosure:
                self.save(evolve(ties, enclosure=enclosure))
