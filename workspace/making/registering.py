"""Registers a worktree with the user's repository, and gives it its own git folder.

In each function, `git` is at the repository's main checkout.
"""

import shutil
from pathlib import Path

from attrs import evolve

from ..durability import flush
from ..files import delete_folder, replace_file
from ..git_folders import git_folder, linked_worktrees, shared_git_folder
from ..hooks import without_hooks
from ..own_git.exchange import exchange
from ..own_git.folder import OwnGit, Ties
from ..own_git.own_refs import OwnRefs
from ..own_git.users_side import SYMBOLIC
from ..runner import Git

# What a git folder keeps when its worktree's files are checked out anew: its commits, stash and settings.
_OUTLASTS_FILES = ("config", "lfs", "logs", "objects", "packed-refs", "refs", "shallow")
_SHA256_LENGTH = 64


def register(git: Git, folder: Path, commit: str, branch: str | None) -> None:
    """Makes an empty worktree on a branch that is at `commit`, or else with its HEAD detached there."""
    own = OwnGit.beside(folder)
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    _add(git, folder, branch or commit)
    own.boards_config.unlink(missing_ok=True)
    for entry in own.folder.glob("*"):
        if entry.name not in _OUTLASTS_FILES:
            delete_folder(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
    tie(git, own, git_folder(folder), commit)
    put_on(own, commit, branch)
    exchange(own, git.variables)


def tie(git: Git, own: OwnGit, record: Path, commit: str) -> None:
    """Writes the ties of a git folder, which makes it count as there. `commit` is any of the repository's."""
    own.home.mkdir(0o700, exist_ok=True)
    object_format = "sha256" if len(commit) == _SHA256_LENGTH else "sha1"
    own.save(Ties(str(git.folder), str(record.parent.parent), str(record), object_format))


def bar_record(record: Path) -> None:
    """Keeps git from committing through its record of a worktree, whose index says nothing of the files.

    `git worktree repair` points the worktree there, until the board next looks.
    """
    (record / "index.lock").write_text("Leave this file. `agent-board path ID` makes git work here again.\n")


def put_on(own: OwnGit, commit: str, branch: str | None) -> None:
    """Sets a worktree's HEAD, without touching its files. The repository must have the branch at `commit`."""
    refs, ref = OwnRefs(own.folder), branch and f"refs/heads/{branch}"
    with own.locked():
        if ref:
            refs.set(ref, commit)
        refs.set("HEAD", SYMBOLIC + ref if ref else commit)
        own.save(evolve(own.ties(), branch=ref, given=commit if ref else None))


def in_record(git: Git, own: OwnGit) -> Git:
    """Returns git in its record of a worktree, whose HEAD tells the user's git what is checked out there."""
    return without_hooks(git).using(GIT_DIR=own.ties().record)


def record_of(git: Git, folder: Path) -> Path | None:
    return linked_worktrees(shared_git_folder(git.folder).resolve()).get(folder.resolve())


def add_record(git: Git, folder: Path, branch: str) -> Path:
    """Makes git's record of a folder that has files already, which `git worktree add` would refuse."""
    stand_in = Path(f"{folder}-mend")
    shutil.rmtree(stand_in, ignore_errors=True)
    _add(git, stand_in, branch)
    record = git_folder(stand_in)
    replace_file(record / "gitdir", f"{folder.resolve()}/.git\n")
    shutil.rmtree(stand_in)
    return record


def _add(git: Git, folder: Path, start: str) -> None:
    # Forced twice: git may still have the path on its books, even locked by an add that was cut short.
    git("worktree", "add", "--quiet", "--force", "--force", "--no-checkout", str(folder), start)
    record = git_folder(folder)
    # With one of these empty, the user's `git gc` and `git fetch` fail.
    flush([*(record / name for name in ("HEAD", "gitdir", "commondir")), *record.glob("reftable/*")])
    bar_record(record)
