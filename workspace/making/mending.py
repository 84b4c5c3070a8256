"""Tells whether a worktree is whole, and mends one that is not. `git` is at the main checkout."""

from contextlib import suppress
from pathlib import Path

from attrs import evolve

from ...domain.worktree import LUGGAGE_SUFFIX, Worktree
from .. import furnishings
from ..git_folders import git_folder
from ..own_git.exchange import exchange
from ..own_git.folder import OwnGit, Ties
from ..runner import Git
from . import converting, registering
from .inherited_config import inherit_config

_REFILLED = (
    "Its folder had been deleted, and was filled again from its branch. Uncommitted work went with it."
)
_RESTORED = "Git had lost its record of this worktree. It was restored, with the files as they were."


def is_registered(worktree: Worktree) -> bool:
    """True if its folder, its git folder and git's record of it are all there."""
    own = OwnGit.beside(worktree.path)
    ties = _ties_of(own)
    return ties is not None and Path(ties.record, "gitdir").is_file() and own.is_named_by_worktree


def is_intact(worktree: Worktree) -> bool:
    return is_registered(worktree) and (git_folder_of(worktree) / "index").exists()


def git_folder_of(worktree: Worktree) -> Path:
    """Returns the folder in which git keeps a worktree's HEAD, index and refs."""
    return OwnGit.beside(worktree.path).folder


def is_readable(worktree: Worktree) -> bool:
    """True if git can tell what has changed in it.

    That holds for an ordinary worktree too. One that was imported stays so until something is done to it.
    """
    if OwnGit.beside(worktree.path).exists:
        return is_intact(worktree)
    with suppress(OSError, RuntimeError):
        return (git_folder(Path(worktree.path)) / "commondir").exists()
    return False


def is_packed(worktree: Worktree) -> bool:
    """True if it has come from another machine, and is yet to be made on this one."""
    return Path(worktree.path + LUGGAGE_SUFFIX).exists()


def needs_mending(worktree: Worktree) -> bool:
    if is_packed(worktree):
        return True
    return worktree.status == "ready" and Path(worktree.path).exists() and not is_readable(worktree)


def source_of(git: Git, worktree: Worktree) -> Git:
    """Returns git in the checkout that a worktree came from, or in the main one if that has gone."""
    return git.at(worktree.source) if Path(worktree.source, ".git").exists() else git


def mend(git: Git, worktree: Worktree) -> str | None:
    """Gives a folder whatever it lacks of being a worktree, with its files untouched. Returns a note."""
    own, folder = OwnGit.beside(worktree.path), Path(worktree.path)
    if not folder.exists():
        _hand_over_last_commits(git, own)
        return None
    if is_intact(worktree):
        return None
    # Without its .git file this is not the worktree, only a folder that something made in its place.
    is_replacement = not (folder / ".git").exists()
    if ties := _ties_of(own):
        # This puts its branch back, if that has been deleted.
        exchange(own, git.variables)
    if not (tip := git.commit(f"refs/heads/{worktree.branch}")):
        tip = git("rev-parse", "--verify", worktree.base or "HEAD")
        git("branch", "--no-track", worktree.branch, tip)
    found = registering.record_of(git, folder)
    record = found or registering.add_record(git, folder, worktree.branch)
    is_earlier = converting.is_of_earlier_release(record) and not own.exists
    if is_earlier:
        converting.convert(git, worktree, record)
    elif ties:
        own.save(evolve(own.ties(), record=str(record)))
    else:
        registering.tie(git, own, record, tip)
        own.save(evolve(own.ties(), branch=f"refs/heads/{worktree.branch}"))
    exchange(own, git.variables)
    tree = git.at(folder).using(GIT_DIR=str(own.folder), GIT_WORK_TREE=str(folder))
    inherit_config(tree, source_of(git, worktree))
    has_index = (own.folder / "index").exists()
    if not has_index:
        tree("reset", "--quiet", "--no-recurse-submodules")
    if is_replacement:
        restore_missing_files(tree)
    # Only now, so that after a kill the folder does not pass for a worktree whose files were all deleted.
    own.point_worktree_here()
    if is_earlier:
        converting.tidy_record(git, worktree, record)
    # The list of furnishings went with the index. A seed's files are as old as they are.
    if not has_index and worktree.set_up and not (worktree.seed or is_replacement):
        furnishings.begin(git.at(folder), target=worktree.target)
        furnishings.record_changes(git.at(folder), made_before_ns=worktree.set_up.ended)
    return _REFILLED if is_replacement else None if found and has_index else _RESTORED


def restore_missing_files(tree: Git) -> None:
    """Puts back the tracked files that are gone, which a merge would otherwise delete from the target."""
    tree("checkout-index", "-z", "--stdin", stdin=tree("ls-files", "-z", "--deleted"))


def _hand_over_last_commits(git: Git, own: OwnGit) -> None:
    """Moves the branch of a deleted worktree to its last commit, unless the user has deleted that too."""
    if (ties := _ties_of(own)) and ties.branch and git.commit(ties.branch):
        exchange(own, git.variables)


def _ties_of(own: OwnGit) -> Ties | None:
    with suppress(OSError):
        return own.ties()
    return None
