"""Where a session works: a folder, a git checkout or a worktree of its own."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import PurePath
from typing import Literal

from attrs import evolve, field, frozen

# A worktree's path with this added is the folder beside it, which holds what its environment needs.
SIDE_SUFFIX = ".env"
# With this added, it is the folder beside it that has its git folder.
GIT_SUFFIX = ".own-git"
# And with this, the one that has its uncommitted work from another machine, until the worktree is made.
LUGGAGE_SUFFIX = ".luggage"


@frozen
class Target:
    """A branch, here or on a remote, that work is to reach. It is false for work that began on no branch."""

    branch: str
    remote: str = ""
    # Where that remote is, if git's config does not know it by that name.
    address: str | None = None

    def __bool__(self) -> bool:
        return bool(self.branch)

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}" if self.remote else self.branch or "no branch"

    @property
    def ref(self) -> str:
        """Its full name in git. Without a branch, that is one which no ref can have."""
        return f"refs/remotes/{self}" if self.remote else f"refs/heads/{self.branch}"

    @property
    def source(self) -> str:
        """What git is given to fetch it from, or push it to."""
        return self.address or self.remote


@frozen
class Aim:
    """Where a new worktree starts and lands, if not on the branch that is checked out."""

    target: Target
    # The target's commit, as far as that is known yet.
    base: str | None
    # The name that was chosen for the worktree's own branch.
    branch: str | None = None
    pushes_to: Target | None = None


@frozen
class Checkout:
    """A git working tree, as a dispatch finds it."""

    root: str
    # The main working tree of its repository.
    repo: str
    # None before the first commit.
    head: str | None
    branch: str | None
    aim: Aim | None = None


@frozen
class Seed:
    """Another session's work so far: its last commit, and a tree with what it has not committed."""

    head: str
    tree: str
    # The checkout that it was taken in, whose clones of the submodules have the rest of the work.
    taken_from: str | None = field(default=None, eq=False)
    # When the files were like this there, if that is known.
    taken_at: float | None = field(default=None, eq=False)
    # If it has grown out of other seeds, a commit of its tree that has theirs among its parents.
    commit: str | None = field(default=None, eq=False)


@frozen
class Clash:
    """A file in which the work of several sessions conflicts. A version is a mode and an object's id."""

    path: str
    # As git has merged it, with markers if it can have any.
    marked: str | None
    # Those of the common ancestor and of the two sides. It is None where the file is missing.
    versions: tuple[str | None, ...]


@frozen
class LandedSeed:
    """Work that two worktrees had in common, and the commit with which the other's reached the target."""

    seed: Seed
    landed_in: str
    # The paths of which something was discarded there. They are left for whoever still has them.
    discarded: tuple[str, ...] = ()


@frozen
class SetUpPeriod:
    """When a worktree was set up, by its file system's clock, in nanoseconds.

    A file whose last change falls in this period was made by set-up, and can be made again.
    """

    began: int
    ended: int


@frozen
class Worktree:
    """A git worktree that belongs to a session, from when it is planned until it is merged."""

    path: str
    branch: str
    # The commit that it starts from.
    base: str | None
    # The checkout and the branch that it came from, and is merged into.
    source: str
    target: Target
    status: Literal["planned", "ready", "merged"] = "planned"
    seed: Seed | None = None
    # The checkout whose work is to be its seed, as that stands when the worktree is made.
    seed_from: str | None = None
    # Or the sessions whose work is joined for that, and then the files in which that conflicted.
    joins: tuple[str, ...] = ()
    began_in_conflict: tuple[str, ...] = ()
    # The seeds that went into its own, at any remove.
    carried: tuple[Seed, ...] = ()
    # Ignored files from .worktreeinclude. They never go back, even if they stop being ignored.
    copied: tuple[str, ...] = ()
    set_up: SetUpPeriod | None = None
    # Its merged work was put back on its branch, and its folder has not been made again yet.
    is_branch_only: bool = False
    # These count as part of its base.
    landed_seeds: tuple[LandedSeed, ...] = ()
    # The remote branch that it was started for, or was last pushed to.
    pushes_to: Target | None = None
    # See `Work.is_strangers`.
    is_strangers: bool = False

    @property
    def is_for_existing_branch(self) -> bool:
        """True if a push adds its work to the very branch that it started from."""
        return self.pushes_to is not None and self.pushes_to.branch == self.target.branch

    @property
    def remote_branches(self) -> tuple[Target, ...]:
        """Those on which others may add to its work, or to what that builds on."""
        return tuple(dict.fromkeys(each for each in (self.pushes_to, self.target) if each and each.remote))

    @property
    def seeds(self) -> tuple[Seed, ...]:
        """All the work of others that it began with."""
        return (*self.carried, self.seed) if self.seed else self.carried

    def bound_for(self, origin: "Worktree") -> "Worktree":
        """Returns this worktree, with its work going where that of the one which it takes work from does."""
        pushes_to = origin.pushes_to if origin.is_for_existing_branch else None
        return evolve(self, source=origin.source, target=origin.target, pushes_to=pushes_to)

    def carrying(self, origin: "Worktree | None") -> "Worktree":
        """Returns this worktree, knowing what came to it by way of one that it takes work from."""
        if origin is None:
            return self
        seeds = {(each, each.taken_from): each for each in (*self.carried, *origin.seeds) if each.taken_from}
        return evolve(
            self,
            carried=tuple(seeds.values()),
            landed_seeds=tuple(dict.fromkeys((*self.landed_seeds, *origin.landed_seeds))),
        )

    def after_landing_of(self, other: "Worktree", landed_in: str, discarded: Iterable[str]) -> "Worktree":
        """Returns this worktree, with what it has in common with another marked as landed."""
        if self.path == other.path or self.status == "merged":
            return self
        landed_before, paths = {each.seed for each in other.landed_seeds}, tuple(sorted(discarded))
        seeds = [each for each in self._in_common_with(other) if each not in landed_before]
        landed = (*self.landed_seeds, *(LandedSeed(each, landed_in, paths) for each in seeds))
        return evolve(self, landed_seeds=tuple(dict.fromkeys(landed))) if seeds else self

    def _in_common_with(self, other: "Worktree") -> Iterator[Seed]:
        yield from (each for each in self.seeds if each.taken_from == other.path)
        yield from (each for each in other.seeds if each.taken_from == self.path)
        for ours, theirs in product(self.seeds, other.seeds):
            if ours == theirs:
                yield ours
            elif ours.taken_from == theirs.taken_from and ours.taken_at and theirs.taken_at:
                yield ours if ours.taken_at < theirs.taken_at else theirs


@frozen
class FileChange:
    path: str
    added: int
    removed: int


@frozen
class Changes:
    """How many files a session has changed, and how many lines it has added and removed."""

    files: int
    added: int
    removed: int
    # Only the first few hundred files are listed.
    paths: tuple[FileChange, ...]


@frozen
class CheckResult:
    """How the latest run of a session's check stands, with the end of its output."""

    status: Literal["pending", "running", "passed", "failed"]
    output: str = ""


def slug(name: str) -> str:
    """Returns the first few words of a name, in a form that is fit for a branch or a folder."""
    words = re.findall(r"[^\W_]+", name.lower())
    return "-".join(words[:5])[:32].strip("-") or "task"


def branch_name(name: str, session_id: str) -> str:
    return f"board/{slug(name)}-{session_id}"


def repository_folder_name(project: str, salt: object = "") -> str:
    """Returns a name for a folder that is about one repository."""
    return f"{slug(PurePath(project).name)}-{hashlib.sha256(os.fsencode(f'{project}{salt}')).hexdigest()[:8]}"


def landing_folder_name(project: str, store: str | PurePath, *, is_confined: bool) -> str:
    """Returns the name of the worktree in which a repository's ordinary or confined landings are checked.

    Several stores may have their worktrees in one folder.
    """
    return f"landing-{repository_folder_name(project, store)}{'-confined' if is_confined else ''}"


def command_to_show(records: str | PurePath, name: str) -> str:
    """Returns the command with which a person reads a commit or a file among the board's records."""
    return shlex.join(["git", "--git-dir", str(records), "show", name])
