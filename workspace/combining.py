"""Computes a merge apart from any checkout, so that a conflict never reaches the user's."""

import os
from pathlib import Path

from ..domain.errors import Code, Refusal
from ..domain.text import one_line
from ..domain.worktree import Worktree
from .runner import DURABLE, Git, GitFailed
from .worktrees import require_repository

# While a branch is rebased or bisected, one of these files names it.
_BUSY_BRANCH_MARKS = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
_UNKNOWN_OPTION = 129


class Conflict(Exception):
    def __init__(self, files: list[str]) -> None:
        self.files = files


def locate_target(git: Git, worktree: Worktree) -> tuple[str, str | None]:
    """Returns the commit that the target branch is at and where it is checked out, if anywhere."""
    require_repository(git)
    if worktree.target is None:
        raise Refusal(
            f"It started from a detached HEAD, so it has no branch to go to. "
            f"Merge {worktree.branch} by hand.",
            Code.WRONG_STATE,
        )
    tip = git.commit(f"refs/heads/{worktree.target}")
    if tip is None:
        raise Refusal(
            f"The branch {worktree.target} is gone from {git.folder}. Restore it, "
            f"or merge {worktree.branch} by hand.",
            Code.WRONG_STATE,
        )
    _refuse_if_being_rewritten(git, worktree.target)
    folder = None
    for field in git.names("worktree", "list", "--porcelain", "-z"):
        if field.startswith("worktree "):
            folder = field.removeprefix("worktree ")
        # Git lists a worktree that was deleted by hand until it is pruned.
        elif field == f"branch refs/heads/{worktree.target}" and folder and Path(folder, ".git").exists():
            return tip, folder
    return tip, None


def combine(git: Git, target_tip: str, work_tip: str, title: str, *, squash: bool) -> str:
    """Returns the commit that the target is to move to, which is its own if it has the work already."""
    if git.contains(target_tip, work_tip):
        return target_tip
    if not squash and git.contains(work_tip, target_tip):
        return work_tip
    git = git.using(*DURABLE)
    status, output, errors = git.attempt(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", target_tip, work_tip
    )
    tree, *files = output.rstrip("\0").split("\0")
    if status == 1 and tree:
        raise Conflict(files)
    if status:
        raise GitFailed("merging needs git 2.38 or newer" if status == _UNKNOWN_OPTION else one_line(errors))
    if squash and tree == git("rev-parse", f"{target_tip}^{{tree}}"):
        return target_tip
    parents = ["-p", target_tip] if squash else ["-p", target_tip, "-p", work_tip]
    signed = ["-S"] if git.look_up("config", "--type=bool", "commit.gpgSign") == "true" else []
    return git("commit-tree", *signed, *parents, tree, stdin=f"{title}\n" if squash else f"Merge: {title}\n")


def start_resolving(git: Git, worktree: Worktree) -> bool:
    """Leaves the conflict with the target in the session's own worktree. Returns whether it is there."""
    if not Path(worktree.path).exists():
        return False
    tree = git.at(worktree.path)
    tree.attempt("merge", "--no-commit", "--no-ff", f"refs/heads/{worktree.target}")
    return tree.path_of("MERGE_HEAD").exists()


def _refuse_if_being_rewritten(git: Git, branch: str) -> None:
    """Such a branch looks as if it were checked out nowhere, and an abort would take the merge off it."""
    common = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    for name in _BUSY_BRANCH_MARKS:
        for mark in (*common.glob(name), *common.glob(f"worktrees/*/{name}")):
            if os.fsdecode(mark.read_bytes()).strip().removeprefix("refs/heads/") == branch:
                raise Refusal(
                    f"{branch} is being rebased or bisected. Finish that, then merge.", Code.WRONG_STATE
                )
