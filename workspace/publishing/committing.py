"""Commits what a session has left uncommitted in its worktree, unless that would lose or garble work."""

import hashlib
import os
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.review.patches import SUBMODULE
from ...domain.worktree import Worktree
from .. import furnishings
from ..checkouts import stage_all, work_so_far
from ..comparison.base import base_for, stand_in_commit
from ..formats import path_in_status
from ..git_folders import shared_git_folder
from ..making.inherited_config import refuse_if_locked_since
from ..making.mending import git_folder_of, is_intact
from ..own_git.folder import OwnGit
from ..own_git.object_sharing import share_objects
from ..own_git.session_branch import require_handed_over
from ..runner import Git
from ..submodules import copy_commits_home, has_commits_to_copy_home, rescue_dormant_clones, submodules
from .conflict_markers import refuse_markers, refuse_unmerged
from .foreign_commits import return_to_own_branch
from .secrets import refuse_secrets, without_secrets

# Git keeps one of these files while such a command is under way.
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def commit_for_landing(git: Git, worktree: Worktree, title: str) -> tuple[str, str | None]:
    """Returns the commit that holds all the work, and the worktree's `fingerprint` just after that."""
    own = OwnGit.beside(worktree.path)
    # A session that commits as it goes has mostly left nothing over, and one look then does for both.
    has_commits = is_intact(worktree) and own.ties().given != worktree.base
    facts = _status_facts(git, worktree) if has_commits else []
    is_clean = len(facts) == 1 and _is_on_own_branch(worktree)
    tip = commit_pending(git, worktree, title, is_clean=is_clean)
    return tip, _digest(facts) if facts == [f"# branch.oid {tip}"] else fingerprint(git, worktree)


def commit_pending(git: Git, worktree: Worktree, title: str, *, is_clean: bool = False) -> str:
    """Returns the commit that holds all the work. The worktree must be intact, or have no folder at all.

    It `is_clean` if git has just shown no change in it.
    """
    rescue_dormant_clones(git, worktree)
    if not Path(worktree.path).exists():
        if tip := git.commit(f"refs/heads/{worktree.branch}"):
            _refuse_unfit_files(git, worktree, tip, [tip])
            return tip
        raise Refusal(
            "Its folder and its branch have both been deleted, so there is nothing to merge. Delete the row.",
            Code.WRONG_STATE,
        )
    tree = git.at(worktree.path)
    own_folder = git_folder_of(worktree)
    copy_commits_home(tree, Path(worktree.source), worktree.branch)
    _refuse_unfit_worktree(tree, own_folder, is_clean=is_clean)
    if not _is_on_own_branch(worktree):
        return_to_own_branch(tree, worktree)
    committed, tips = _tree_and_parents(tree, own_folder)
    files, tip = committed, tips[0]
    if not is_clean or furnishings.versions_to_stage(tree, worktree.copied):
        stage_all(tree, worktree.copied)
        files = tree("write-tree")
    _refuse_unfit_files(git.borrowing(own_folder / "objects"), worktree, files, tips)
    if len(tips) > 1 or files != committed:
        tree("commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=without_secrets(worktree, title))
        tip = tree("rev-parse", "HEAD")
    require_handed_over(OwnGit.beside(worktree.path))
    return tip


def as_if_committed(git: Git, worktree: Worktree) -> str | None:
    """Returns a commit with what `commit_pending` would commit, or refuses as that would.

    No ref moves, so there is none for work with commits in a submodule that the user's clone lacks.
    """
    tree, own_folder = git.at(worktree.path), git_folder_of(worktree)
    if has_commits_to_copy_home(tree, Path(worktree.source)):
        return None
    _refuse_unfit_worktree(tree, own_folder)
    files = work_so_far(tree, worktree.copied).tree
    committed, tips = _tree_and_parents(tree, own_folder)
    _refuse_unfit_files(git.borrowing(own_folder / "objects"), worktree, files, tips)
    share_objects(own_folder, shared_git_folder(git.folder))
    return stand_in_commit(git, files, *tips) if len(tips) > 1 or files != committed else tips[0]


def fingerprint(git: Git, worktree: Worktree) -> str | None:
    """Returns a text that is different after any commit, or any edit that git shows, in a worktree."""
    if not is_intact(worktree):
        return git.commit(f"refs/heads/{worktree.branch}")
    return _digest(_status_facts(git, worktree))


def _tree_and_parents(tree: Git, own_folder: Path) -> tuple[str, list[str]]:
    """Returns the tree of the last commit, and the parents that the next would have: two during a merge."""
    is_merging = (own_folder / "MERGE_HEAD").exists()
    committed, *tips = tree("rev-parse", "HEAD^{tree}", "HEAD", *["MERGE_HEAD"] * is_merging).split()
    return committed, tips


def _is_on_own_branch(worktree: Worktree) -> bool:
    head = (git_folder_of(worktree) / "HEAD").read_bytes()
    return head.strip() == os.fsencode(f"ref: refs/heads/{worktree.branch}")


def _status_facts(git: Git, worktree: Worktree) -> list[str]:
    """Returns a line for its commit, and one for each changed file."""
    options = (
        "--porcelain=v2",
        "--branch",
        "--no-ahead-behind",
        "--no-renames",
        "--untracked-files=all",
        "-z",
    )
    facts = []
    for entry in git.at(worktree.path).names("status", *options):
        if entry.startswith("# branch.oid"):
            facts.append(entry)
        elif not entry.startswith("#"):
            file = Path(worktree.path, path_in_status(entry))
            facts.append(f"{entry} {os.path.lexists(file) and file.lstat().st_mtime_ns}")
    return facts


def _digest(facts: list[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()


def _refuse_unfit_worktree(tree: Git, own_folder: Path, *, is_clean: bool = False) -> None:
    for mark, command in _UNFINISHED.items():
        if (own_folder / mark).exists():
            raise Refusal(
                f"A {command} is under way in its worktree. Have the session finish or abort it.",
                Code.WRONG_STATE,
            )
    if not is_clean:
        refuse_unmerged(tree)
    _refuse_nested_repositories(tree, is_clean=is_clean)
    refuse_if_locked_since(tree)


def _refuse_unfit_files(git: Git, worktree: Worktree, files: str, tips: list[str]) -> None:
    if worktree.base:
        base = worktree.base
        if tips != [base]:
            base = base_for(git, worktree, tips, git.commit(worktree.target.ref))
        refuse_markers(git, files, tips, base)
        refuse_secrets(git, worktree, files, base)


def _refuse_nested_repositories(tree: Git, *, is_clean: bool) -> None:
    """Refuses a repository in the work: only a pointer to it would land, and its files would be lost."""
    furnished = furnishings.untouched(tree)
    untracked = [] if is_clean else tree.names("ls-files", "-z", "--others", "--exclude-standard")
    staged = tree.names("ls-files", "-z", "--stage")
    folders = {path[:-1] for path in untracked if path.endswith("/")}
    folders |= {entry.split("\t", 1)[1] for entry in staged if entry.startswith(SUBMODULE)}
    for path in folders - submodules(tree).keys() - furnished:
        if (tree.folder / path / ".git").exists():
            raise Refusal(
                f"{path} is a git repository of its own. Have the session remove {path}/.git, or move it.",
                Code.WRONG_STATE,
            )
