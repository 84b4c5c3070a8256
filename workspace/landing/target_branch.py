"""Finds and moves the branch that work is merged into, together with its checkout if it has one."""

import os
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.worktree import Worktree
from ..git_folders import git_folder, linked_worktrees
from ..making.worktrees import require_repository
from ..own_git.folder import OwnGit
from ..runner import Git, Interrupted
from .checkout_update import swapping
from .checkout_update.plan import TargetMoved, Update

# While a branch is rebased or bisected, one of these files names it.
_BUSY_BRANCH_MARKS = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class NoTarget(Refusal):
    """There is no branch to land on. The text gives no remedy, as that differs from session to session."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, Code.WRONG_STATE)


def locate_target(git: Git, worktree: Worktree) -> tuple[str, str | None]:
    """Returns the commit that the target branch is at and where it is checked out, if anywhere."""
    require_repository(git)
    if not worktree.target:
        raise NoTarget("It started from a detached HEAD, so it has no branch to go to.")
    tip = git.commit(worktree.target.ref)
    if tip is None:
        raise NoTarget(f"The branch {worktree.target} is gone from {git.folder}.")
    if worktree.target.remote:
        return tip, None
    _refuse_if_being_rewritten(git, worktree.target.branch)
    folder = None
    for field in git.names("worktree", "list", "--porcelain", "-z"):
        if field.startswith("worktree "):
            folder = field.removeprefix("worktree ")
        elif field == f"branch {worktree.target.ref}" and folder:
            # Git lists a worktree that was deleted by hand until it is pruned.
            if Path(folder, ".git").exists():
                # Git's record of a session's worktree names its branch, wherever the session has gone.
                is_elsewhere = OwnGit.beside(folder).exists and not _is_on(
                    git.at(folder), worktree.target.branch
                )
                return tip, None if is_elsewhere else folder
            if Path(folder, "HEAD").is_file():
                return tip, _checkout_of(git, Path(folder), worktree)
    return tip, None


def advance(git: Git, worktree: Worktree, checkout: str | None, update: Update) -> None:
    """Carries out an update that has been staged. Whatever goes wrong, it tries to leave the checkout whole.

    That is not left to a later step, which could not be recorded if the disk is full, nor taken if
    the supervisor is going down.
    """
    try:
        if checkout:
            swapping.swap(git.at(checkout), update)
        elif not swapping.has_happened(git, update):
            if locate_target(git, worktree)[1] is not None:
                raise TargetMoved
            swapping.move_branch(git, update)
    except (Exception, Interrupted):
        if roll_back(git.unleashed(), checkout, update):
            raise


def roll_back(git: Git, checkout: str | None, update: Update) -> bool:
    """Takes back an update that failed. Returns False if it has happened after all, and now is complete."""
    if checkout and Path(checkout, ".git").exists():
        return swapping.roll_back(git.at(checkout), update)
    return not swapping.has_happened(git, update)


def _is_on(checkout: Git, branch: str) -> bool:
    return checkout.look_up("symbolic-ref", "HEAD") == f"refs/heads/{branch}"


def _checkout_of(git: Git, listed: Path, worktree: Worktree) -> str:
    """Finds a checkout, such as a submodule, in place of which git has listed its separate git folder."""
    configured = git.look_up("config", "--file", str(listed / "config"), "core.worktree")
    for checkout in (git.folder, Path(worktree.source), listed / (configured or "")):
        if git_folder(checkout) == listed.resolve():
            return str(checkout.resolve())
    raise Refusal(
        f"{worktree.target} is checked out from {listed}, and git does not say where. "
        f"Merge {worktree.branch} there by hand.",
        Code.WRONG_STATE,
    )


def _refuse_if_being_rewritten(git: Git, branch: str) -> None:
    """Refuses a branch that is being rebased or bisected.

    It looks as if it were checked out nowhere, and an abort would take the merge off it.
    """
    common = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    git_folders = [common]
    for path, record in linked_worktrees(common).items():
        git_folders += [record, OwnGit.beside(path).folder]
    for name in _BUSY_BRANCH_MARKS:
        for mark in filter(Path.exists, (folder / name for folder in git_folders)):
            if os.fsdecode(mark.read_bytes()).strip().removeprefix("refs/heads/") == branch:
                raise Refusal(
                    f"{branch} is being rebased or bisected. Finish that, then merge.", Code.WRONG_STATE
                )
