"""Removes a worktree in steps that can each be repeated, after looking at what would go with it.

The folder is first *set aside*: renamed, so that however much of it a kill leaves, nothing takes that for the
worktree. Then git's record and the branch go, and last the files. `git` is at the main checkout.
"""

import glob
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from attrs import Factory, frozen

from ...domain.worktree import GIT_SUFFIX, Worktree
from ..carrying import luggage
from ..checkouts import uncommitted, uncommitted_and_ignored
from ..durability import flush
from ..files import delete_folder, files_at
from ..git_folders import shared_git_folder
from ..making.mending import is_intact, mend
from ..making.registering import record_of
from ..making.worktrees import is_users_branch
from ..own_git.exchange import exchange
from ..own_git.folder import OwnGit
from ..own_git.own_refs import OwnRefs
from ..own_git.private_work import private_work
from ..own_git.users_side import SYMBOLIC
from ..packages import edited_packages
from ..redirection.side_folder import side_folder
from ..runner import Git
from ..submodules import commits_only_here, commits_only_in_dormant_clones
from ..unseen_files import unseen_files

_SUFFIX = ".removing"


@frozen
class AtStake:
    """What exists only in a worktree or on its branch."""

    uncommitted: list[str] = Factory(list)
    # Each as its short id and subject.
    commits: list[str] = Factory(list)
    # Ignored files, edited packages, and edits that git was told not to look at.
    unseen: list[str] = Factory(list)
    branch_tip: str | None = None
    # The worktree's files as a tree, if they were found to be in the target and so are not at stake.
    landed_tree: str | None = None


def at_stake(git: Git, worktree: Worktree, *, merged: Sequence[str | None] = ()) -> AtStake:
    """Looks at a worktree as it is now. The commits `merged` count as safe, even if they were squashed."""
    folder, tree = Path(worktree.path), git.at(worktree.path)
    has_repository, own = git.folder.is_dir(), OwnGit.beside(folder)
    if worktree.status == "ready" and has_repository:
        mend(git, worktree)
    # Before the branch is read, as the worktree may have commits that the repository has not had yet.
    if is_intact(worktree):
        exchange(own, git.variables, reads_refs=False)
    branch_tip = git.commit(f"refs/heads/{worktree.branch}") if has_repository else None
    if worktree.status == "planned":
        # No session has worked in whatever is there.
        return AtStake(branch_tip=branch_tip)
    commits = []
    if has_repository:
        private, seeing = private_work(own, git.variables), git.borrowing(own.folder / "objects")
        tips = [branch_tip, _head_of(tree, own, worktree, branch_tip), *private.tips]
        commits = _unmerged_commits(seeing, worktree, tips, [*merged, *private.on_remotes])
        commits += _described(seeing, private.stash, "--no-walk")
        commits += commits_only_in_dormant_clones(git, worktree)
    if not is_intact(worktree):
        strays = sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if not file.is_dir())
        return AtStake([], commits, strays, branch_tip)
    commits += commits_only_here(tree, Path(worktree.source))
    changed, ignored = uncommitted_and_ignored(tree, worktree.copied)
    unseen = [*unseen_files(tree, worktree, ignored), *edited_packages(tree, worktree, ignored)]
    return AtStake(changed, commits, unseen, branch_tip)


def _head_of(tree: Git, own: OwnGit, worktree: Worktree, branch_tip: str | None) -> str | None:
    if not is_intact(worktree):
        return None
    refs, branch = OwnRefs(own.folder), f"refs/heads/{worktree.branch}"
    is_at_tip = refs.loose("HEAD") == SYMBOLIC + branch and refs.loose(branch) == branch_tip
    return branch_tip if is_at_tip else tree.commit("HEAD")


def aside_folder(worktree: Worktree, operation_id: str) -> Path:
    return Path(f"{worktree.path}.{operation_id}{_SUFFIX}")


def set_aside(worktree: Worktree, operation_id: str) -> None:
    for folder, aside in _folders_and_asides(worktree, operation_id):
        if os.path.lexists(folder):
            folder.rename(aside)


def put_back(worktree: Worktree, operation_id: str) -> None:
    """Undoes `set_aside`, if that was done."""
    for folder, aside in _folders_and_asides(worktree, operation_id):
        if aside.exists() and not os.path.lexists(folder):
            aside.rename(folder)


def _folders_and_asides(worktree: Worktree, operation_id: str) -> list[tuple[Path, Path]]:
    beside = side_folder(worktree.path)
    return [
        (Path(worktree.path), aside_folder(worktree, operation_id)),
        (beside, Path(f"{beside}.{operation_id}{_SUFFIX}")),
    ]


def _aside_git(worktree: Worktree, operation_id: str) -> Path:
    return Path(f"{worktree.path}{GIT_SUFFIX}.{operation_id}{_SUFFIX}")


def changed_since_inspection(git: Git, worktree: Worktree, operation_id: str) -> list[str]:
    """Returns the files of a worktree that was set aside which someone changed just before that."""
    aside = git.at(aside_folder(worktree, operation_id))
    if not (aside.folder / ".git").is_file():
        return []
    # Submodules can't be read now, as they know their folders by the old path.
    return uncommitted(aside, worktree.copied, submodules=False)


def move_out(worktree: Worktree, operation_id: str, paths: list[str], destination: Path) -> None:
    """Moves files out of a worktree that was set aside, keeping their relative paths."""
    for path in paths:
        source = aside_folder(worktree, operation_id) / path
        if os.path.lexists(source):
            (destination / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, destination / path)
            flush(files_at(destination / path))


def unregister(
    git: Git, worktree: Worktree, branch_tip: str | None, *, operation_id: str, keeps_git: bool = False
) -> bool:
    """Sets its git folder aside. Removes git's record of it, and its branch if that is still at `branch_tip`.

    Returns False if the branch stays because it has moved.
    """
    is_gone = not os.path.lexists(worktree.path)
    if is_gone and not keeps_git:
        with suppress(FileNotFoundError):
            OwnGit.beside(worktree.path).home.rename(_aside_git(worktree, operation_id))
        delete_folder(luggage.folder_of(worktree))
    if not git.folder.is_dir():
        return True
    # Not `git worktree prune`, which would take the user's records too.
    if is_gone:
        delete_unfinished_record(git, worktree)
        if record := record_of(git, Path(worktree.path)):
            delete_folder(record)
    tip = None if is_users_branch(git, worktree) else git.commit(f"refs/heads/{worktree.branch}")
    if tip and tip == branch_tip:
        git("branch", "--delete", "--force", worktree.branch)
    return tip is None or tip == branch_tip


def delete_unfinished_record(git: Git, worktree: Worktree) -> None:
    """Deletes what a killed `git worktree add` had written of its record, which git can't remove itself."""
    record = shared_git_folder(git.folder) / "worktrees" / Path(worktree.path).name
    if not all(
        (record / name).is_file() and (record / name).stat().st_size
        for name in ("HEAD", "gitdir", "commondir")
    ):
        shutil.rmtree(record, ignore_errors=True)


def delete_set_aside(worktree: Worktree) -> None:
    """Deletes all that was ever set aside of this worktree, or raises OSError."""
    path = Path(worktree.path)
    for folder in path.parent.glob(f"{glob.escape(path.name)}.*{_SUFFIX}"):
        delete_folder(folder)


def delete_set_aside_by(worktree: Worktree, operation_id: str) -> None:
    """Deletes only what one operation set aside, or raises OSError."""
    for _, aside in _folders_and_asides(worktree, operation_id):
        delete_folder(aside)
    delete_folder(_aside_git(worktree, operation_id))


def _unmerged_commits(
    git: Git, worktree: Worktree, tips: list[str | None], merged: Sequence[str | None]
) -> list[str]:
    # Other sessions' branches are no safe home, as they can be purged too. Its own target is.
    boards = (f"--exclude={each}" for each in ("board/*", "agent-board/*", worktree.branch))
    homes = [*boards, "--branches", "--remotes", "--tags"]
    if all(tip is None or tip in merged for tip in tips):
        return []
    safe = filter(None, (*merged, git.commit(worktree.target.ref)))
    return _described(git, [*filter(None, tips), *(f"^{commit}" for commit in safe)], "--not", *homes)


def _described(git: Git, revisions: list[str], *options: str) -> list[str]:
    if not revisions:
        return []
    log = ("log", "--ignore-missing", "--no-show-signature", "--format=%h %s", "--stdin")
    return git(*log, *options, "--", stdin="\n".join(revisions)).splitlines()
