"""The git folder of a confined worktree.

An ordinary worktree writes to the repository's objects and refs, and so could destroy them. A confined one
begins as an ordinary one, and then its `.git` file is pointed at a folder of its own:

    .git/worktrees/NAME/            git's record of the worktree, which stays, and removes all this with it
        confined/                   a git folder, which borrows the repository's objects, hooks and config
        confined.json               the session's branch, and the commit that the repository last got for it
        modules/                    the clones of its submodules, where git would have them

Git works there in the same way from inside the sandbox and from outside. `exchange` keeps the two sides in
step: the repository gets the new objects and the session's branch, and the folder gets every other ref.
"""

import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from attrs import frozen

from ...domain.confinement.mounts import Access, Mount
from ...domain.errors import Refusal
from .object_sharing import share_objects
from .plain_git import plain_git

_NAME = "confined"
# The file with the settings that the board makes for one worktree alone.
BOARDS_CONFIG = "board-config"
# What stays in git's record of the worktree. The rest, such as the index or a rebase under way, is copied.
_RECORDS_OWN = ("commondir", "gitdir", "locked", "config.worktree", "modules", "reftable", f"{_NAME}*")
# The links in the folder, by what they lead to from the repository's git folder.
_LINKED = ("hooks", "info/exclude", "info/attributes")
# The repository's stash is the user's, and the folder's is the session's.
_STASH = "refs/stash"
# File times move in ticks, so a copy of the refs counts as current only if it is newer by more than one.
_TICK, _TICK_OF_WHOLE_SECONDS = 0.02, 2.0


@frozen
class OwnGit:
    worktree: Path
    folder: Path

    @classmethod
    def around(cls, path: Path) -> Self | None:
        """Returns the git folder of the confined worktree that `path` is in, if it is in one."""
        for worktree in (path, *path.parents):
            folder = _git_folder_named_in(worktree)
            if folder and is_own_git(folder) and folder.is_dir():
                return cls(worktree, folder)
        return None

    @property
    def record(self) -> Path:
        return self.folder.parent

    @property
    def repository(self) -> Path:
        """The git folder of the user's repository."""
        return self.record.parent.parent

    def mounts(self) -> list[Mount]:
        """Returns the mounts with which a process can commit here, but set no config and move no branch."""
        read_only = (
            self.repository,
            *(self.folder / name for name in ("config", BOARDS_CONFIG, "refs/heads")),
        )
        # Git moves a branch by making a file beside it, so the folder that has the session's is writable.
        writable = (self.folder, self.record / "modules", (self.folder / self._state()[0]).parent)
        return [
            *(Mount(Access.READ, str(path)) for path in read_only),
            *(Mount(Access.WRITE, str(path)) for path in writable),
        ]

    def exchange(self, variables: Mapping[str, str]) -> None:
        """Gives the repository the session's commits, and this folder the repository's refs."""
        with self._locked():
            branch = self._state()[0]
            self._furnish(branch)
            self._copy_refs(variables, branch)
            # Before the objects are shared, so that they include all of this commit's.
            tip = self._tip(branch)
            share_objects(self.folder, self.repository)
            given = self._state()[1]
            if tip is None and given:
                _replace(self.folder / branch, f"{given}\n")
            elif tip and tip != given:
                # If somebody holds the branch's lock, the next exchange tries again.
                with suppress(Refusal):
                    self._in_repository(variables, "update-ref", "-m", "agent-board: confined", branch, tip)
                    self._remember(branch, tip)
            if not (self.folder / "index").exists():
                plain_git(variables, f"--git-dir={self.folder}", "read-tree", "HEAD")

    def put_on_branch(self, branch: str, commit: str, variables: Mapping[str, str]) -> bool:
        """Gives a worktree that was confined before it had a branch the one just made for it, at `commit`.

        Returns False if a process that was confined earlier could not commit to it.
        """
        ref, mounts_before = f"refs/heads/{branch}", self.mounts()
        with self._locked():
            (self.folder / ref).parent.mkdir(parents=True, exist_ok=True)
            _replace(self.folder / ref, f"{commit}\n")
            self._remember(ref, commit)
            _replace(self.folder / "HEAD", f"ref: {ref}\n")
            # By this the user's own git knows that the branch is checked out.
            plain_git(variables, f"--git-dir={self.record}", "symbolic-ref", "HEAD", ref)
        return self.mounts() == mounts_before

    def private_commits(self) -> list[str]:
        """Returns the stash entries and the tips of further branches, which would go with this folder."""
        log, own = self.folder / "logs" / _STASH, self.folder / self._state()[0]
        stashed = [line.split()[1] for line in log.read_bytes().splitlines()] if log.exists() else []
        branches = [
            file for file in (self.folder / "refs/heads").rglob("*") if file.is_file() and file != own
        ]
        tips = [file.read_bytes().strip() for file in branches if file.suffix != ".lock"]
        return [commit.decode() for commit in (*stashed, *tips) if commit.isalnum()]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # NFS gives an exclusive lock only on a file that is open for writing.
        with (self.record / "gitdir").open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _state(self) -> tuple[str, str | None]:
        """Returns the ref of the session's branch, and the commit at which both sides last had it."""
        branch, given = json.loads((self.record / f"{_NAME}.json").read_bytes())
        return branch, given

    def _remember(self, branch: str, given: str | None) -> None:
        _replace(self.record / f"{_NAME}.json", json.dumps([branch, given]), durable=True)

    def _in_repository(self, variables: Mapping[str, str], *arguments: str) -> str:
        return plain_git(variables, f"--git-dir={self.repository}", *arguments)

    def _furnish(self, branch: str) -> None:
        """Makes whatever the folder lacks, be it new or damaged by the session."""
        for name in ("objects/info", "info", str(Path(branch).parent), "../modules"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        head, alternates = self.folder / "HEAD", self.folder / "objects/info/alternates"
        if not (head.exists() and head.stat().st_size):
            _replace(head, f"ref: {branch}\n")
        # Git LFS finds the repository's large files by this path too, but only if it is absolute.
        borrowed = f"{self.repository / 'objects'}\n"
        if not (alternates.exists() and alternates.read_bytes() == os.fsencode(borrowed)):
            _replace(alternates, borrowed)
        links = {name: self.repository / name for name in _LINKED} | {"modules": self.record / "modules"}
        for name, target in links.items():
            link = self.folder / name
            relative = Path(os.path.relpath(target, link.parent))
            if not (link.is_symlink() and link.readlink() == relative):
                shutil.rmtree(link, ignore_errors=True)
                link.unlink(missing_ok=True)
                link.symlink_to(relative)
        if (self.repository / "shallow").exists() and not (self.folder / "shallow").exists():
            shutil.copy(self.repository / "shallow", self.folder)

    def _copy_refs(self, variables: Mapping[str, str], branch: str) -> None:
        """Writes the repository's refs as the folder's packed ones, unless none has changed since."""
        packed, began = self.folder / "packed-refs", time.time()
        changed = self._last_change_of_refs()
        tick = _TICK_OF_WHOLE_SECONDS if changed.is_integer() else _TICK
        if packed.exists() and changed + tick < packed.stat().st_mtime <= began:
            return
        refs = _refs_in(self._in_repository(variables, "for-each-ref", "--format=%(objectname) %(refname)"))
        theirs = refs.pop(branch, None)
        refs.pop(_STASH, None)
        # `git gc` puts the session's own refs into that file too.
        refs |= {name: commit for name, commit in self._packed().items() if name in (branch, _STASH)}
        _replace(packed, "".join(f"{commit} {name}\n" for name, commit in refs.items()))
        os.utime(packed, (began, began))
        given, tip = self._state()[1], self._tip(branch)
        if theirs == given:
            return
        if theirs and tip in (None, given):
            # It was moved in the repository alone, as by a merge into that branch.
            _replace(self.folder / branch, f"{theirs}\n")
        self._remember(branch, theirs)

    def _last_change_of_refs(self) -> float:
        """Git changes a ref by renaming a file, which shows in the time of the folder that has it."""
        paths = [self.repository / "packed-refs", self.repository / "reftable"]
        paths += [Path(folder) for folder, _, _ in os.walk(self.repository / "refs")]
        times = []
        for path in paths:
            with suppress(FileNotFoundError):
                times.append(path.stat().st_mtime)
        return max(times)

    def _packed(self) -> dict[str, str]:
        packed = self.folder / "packed-refs"
        return _refs_in(os.fsdecode(packed.read_bytes())) if packed.exists() else {}

    def _tip(self, branch: str) -> str | None:
        try:
            return (self.folder / branch).read_text().strip() or None
        except FileNotFoundError:
            return self._packed().get(branch)


def is_own_git(git_folder: Path) -> bool:
    """Says whether a git folder is that of a confined worktree. Its repository's is then three levels up."""
    return git_folder.match(f"worktrees/*/{_NAME}")


def was_confined(worktree: Path) -> bool:
    """Says whether a worktree names a git folder of its own, even one that has gone."""
    folder = _git_folder_named_in(worktree)
    return folder is not None and is_own_git(folder)


def give_own_git(worktree: Path, branch: str, variables: Mapping[str, str]) -> None:
    """Turns an intact worktree into a confined one, in whatever state it is. It can be repeated."""
    record = _git_folder_named_in(worktree)
    if record is None or is_own_git(record):
        return
    own, in_worktree = OwnGit(worktree, record / _NAME), ("-C", str(worktree))
    object_format, commit, head = plain_git(
        variables, *in_worktree, "rev-parse", "--show-object-format", "HEAD", "--symbolic-full-name", "HEAD"
    ).split()
    # One is there already after a kill, or if `git worktree repair` has pointed the worktree away from it.
    if not (own.folder / "config").exists():
        shutil.rmtree(own.folder, ignore_errors=True)
        left_out = shutil.ignore_patterns(*_RECORDS_OWN)
        shutil.copytree(
            record,
            own.folder,
            symlinks=True,
            ignore=lambda folder, names: left_out(folder, names) if folder == str(record) else (),
        )
        _replace(own.folder / "HEAD", f"{commit}\n" if head == "HEAD" else f"ref: {head}\n")
        # The board's settings for this worktree may name files that have just been copied.
        settings = own.folder / BOARDS_CONFIG
        text = os.fsdecode(settings.read_bytes()) if settings.exists() else ""
        settings.touch(0o600)
        settings.write_bytes(os.fsencode(text.replace(f"{record}/", f"{own.folder}/")))
        own._remember(f"refs/heads/{branch}", commit if head == f"refs/heads/{branch}" else None)
        _replace(own.folder / "config", _config(object_format), durable=True)
    own.exchange(variables)
    # Last, and in one step: until now it is still an ordinary worktree.
    _replace(worktree / ".git", f"gitdir: {own.folder}\n", draft=worktree.with_name(f"{worktree.name}.git"))


def _config(object_format: str) -> str:
    """Returns the folder's config. Git reads a repository's format from this file alone, not its includes."""
    return (
        f"[include]\n\tpath = ../../../config\n\tpath = ../config.worktree\n\tpath = {BOARDS_CONFIG}\n"
        "[core]\n\trepositoryformatversion = 1\n\tbare = false\n"
        f"[extensions]\n\tobjectformat = {object_format}\n"
        "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
    )


def _git_folder_named_in(worktree: Path) -> Path | None:
    try:
        named = os.fsdecode((worktree / ".git").read_bytes()).removeprefix("gitdir:").strip()
    except OSError:
        return None
    return (worktree / named).resolve()


def _refs_in(listing: str) -> dict[str, str]:
    """Reads lines of a commit and a ref, as packed-refs has them, and returns the commits by ref."""
    entries = (line.split(" ", 1) for line in listing.split("\n") if line and line[0] not in "#^")
    return {entry[-1]: entry[0] for entry in entries}


def _replace(file: Path, text: str, draft: Path | None = None, *, durable: bool = False) -> None:
    """Writes a file so that no reader finds half of it, nor a power cut if it is to be `durable`."""
    # Git passes over a name that begins with a dot.
    draft = draft or file.with_name(f".{file.name}.draft")
    with draft.open("wb") as opened:
        opened.write(os.fsencode(text))
        if durable:
            opened.flush()
            os.fsync(opened.fileno())
    draft.replace(file)
