"""Computes a merge apart from any checkout, so that a conflict never reaches the user's."""

import os
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.text import one_line
from ...domain.worktree import Worktree
from .. import furnishings
from ..making.worktrees import require_repository
from ..own_config import git_folder
from ..runner import Git, GitFailed

# While a branch is rebased or bisected, one of these files names it.
_BUSY_BRANCH_MARKS = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
_UNKNOWN_OPTION = 129
# For commits that only steer a merge, and are never on a branch.
NOBODY = {
    f"GIT_{role}_{field}": "agent-board" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
}


class Conflict(Exception):
    def __init__(self, files: list[str], base: str | None, tree: str) -> None:
        self.files = files
        # The merged tree, with conflict markers.
        self.tree = tree
        # The merge base, if it was given and not git's own choice.
        self.base = base


class NoTarget(Refusal):
    """There is no branch to land on. The text gives no remedy, as that differs from session to session."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, Code.WRONG_STATE)


def locate_target(git: Git, worktree: Worktree) -> tuple[str, str | None]:
    """Returns the commit that the target branch is at and where it is checked out, if anywhere."""
    require_repository(git)
    if worktree.target is None:
        raise NoTarget("It started from a detached HEAD, so it has no branch to go to.")
    tip = git.commit(f"refs/heads/{worktree.target}")
    if tip is None:
        raise NoTarget(f"The branch {worktree.target} is gone from {git.folder}.")
    _refuse_if_being_rewritten(git, worktree.target)
    folder = None
    for field in git.names("worktree", "list", "--porcelain", "-z"):
        if field.startswith("worktree "):
            folder = field.removeprefix("worktree ")
        elif field == f"branch refs/heads/{worktree.target}" and folder:
            # Git lists a worktree that was deleted by hand until it is pruned.
            if Path(folder, ".git").exists():
                return tip, folder
            if Path(folder, "HEAD").is_file():
                return tip, _checkout_of(git, Path(folder), worktree)
    return tip, None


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


def lost_base(git: Git, target_tip: str, work_tip: str, base: str | None) -> str | None:
    """Returns the commit that work began on if the target has lost it since, by a reset or an amend.

    An ordinary merge would bring that commit back, unseen in the session's diff.
    """
    is_lost = base and not git.contains(target_tip, base) and git.contains(work_tip, base)
    return base if is_lost else None


def merged_tree(git: Git, target_tip: str, work_tip: str, base: str | None = None) -> str:
    """Returns the tree of a merge, or raises `Conflict`. With `base`, only the changes since that count."""
    sides = [target_tip, work_tip]
    if base:
        # `merge-tree` can be told its base only from git 2.40 on.
        anonymous = git.using(**NOBODY)
        sides = [anonymous("commit-tree", "-p", base, f"{side}^{{tree}}", stdin="side") for side in sides]
    status, output, errors = git.attempt(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides
    )
    tree, *files = output.rstrip("\0").split("\0")
    if status == 1 and tree:
        # Git moves a file that is in a folder's way to a name that ends with its commit.
        files = [file.removesuffix(f"~{sides[0]}").removesuffix(f"~{sides[1]}") for file in files]
        raise Conflict(files, base, tree)
    if status:
        raise GitFailed("merging needs git 2.38 or newer" if status == _UNKNOWN_OPTION else one_line(errors))
    return tree


def start_resolving(git: Git, worktree: Worktree) -> bool:
    """Begins a merge of the target in the session's own worktree. Returns whether one is under way there."""
    if not Path(worktree.path).exists():
        return False
    tree = git.at(worktree.path)
    furnishings.make_way(tree, f"refs/heads/{worktree.target}")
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
