"""Commits what a session has left uncommitted in its worktree, unless that would lose or garble work."""

import hashlib
import os
from collections import Counter
from pathlib import Path

from ...domain.errors import Code, Refusal
from ...domain.review.patches import SUBMODULE
from ...domain.worktree import Worktree
from .. import furnishings
from ..checkouts import stage_all
from ..formats import path_in_status
from ..making.inherited_config import refuse_if_locked_since
from ..making.mending import git_folder_of, is_intact
from ..own_git.folder import OwnGit
from ..own_git.session_branch import require_handed_over
from ..runner import DURABLE, Git
from ..submodules import copy_commits_home, rescue_dormant_clones, submodules
from .foreign_commits import return_to_own_branch

# Git keeps one of these files while such a command is under way.
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def commit_pending(git: Git, worktree: Worktree, title: str) -> str:
    """Returns the commit that holds all the work. The worktree must be intact, or have no folder at all."""
    rescue_dormant_clones(git, worktree)
    if not Path(worktree.path).exists():
        if tip := git.commit(f"refs/heads/{worktree.branch}"):
            return tip
        raise Refusal(
            "Its folder and its branch have both been deleted, so there is nothing to merge. Delete the row.",
            Code.WRONG_STATE,
        )
    tree = git.at(worktree.path).using(*DURABLE)
    own_folder = git_folder_of(worktree)
    is_merging = (own_folder / "MERGE_HEAD").exists()
    copy_commits_home(tree, Path(worktree.source), worktree.branch)
    _refuse_unfinished_command(own_folder)
    _refuse_unresolved_conflicts(tree, is_merging=is_merging)
    _refuse_nested_repositories(tree)
    refuse_if_locked_since(tree)
    if (own_folder / "HEAD").read_bytes().strip() != os.fsencode(f"ref: refs/heads/{worktree.branch}"):
        return_to_own_branch(tree, worktree)
    stage_all(tree, worktree.copied)
    has_changes = tree.attempt("diff", "--cached", "--quiet")[0] != 0
    if is_merging or has_changes:
        tree("commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=title)
    tip = tree("rev-parse", "HEAD")
    require_handed_over(OwnGit.beside(worktree.path))
    return tip


def fingerprint(git: Git, worktree: Worktree) -> str | None:
    """Returns a text that is different after any commit, or any edit that git shows, in a worktree."""
    if not is_intact(worktree):
        return git.commit(f"refs/heads/{worktree.branch}")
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
    return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()


def _refuse_unfinished_command(own_folder: Path) -> None:
    for mark, command in _UNFINISHED.items():
        if (own_folder / mark).exists():
            raise Refusal(
                f"A {command} is under way in its worktree. Have the session finish or abort it.",
                Code.WRONG_STATE,
            )


def _refuse_unresolved_conflicts(tree: Git, *, is_merging: bool) -> None:
    """Refuses while a conflict is open, as staging everything would pass it off as resolved."""
    # Each entry is "mode id stage\tpath". Stage 1 is the common ancestor, and 2 and 3 are the two sides.
    unmerged = tree.names("ls-files", "-z", "--unmerged")
    sides_by_path = Counter(entry.split("\t", 1)[1] for entry in unmerged if entry.split()[2] != "1")
    if sides_by_path or is_merging:
        report = tree.attempt("diff", "--check", "HEAD")[1].splitlines()
        marked = sorted(
            {line.rsplit(":", 2)[0] for line in report if line.endswith("leftover conflict marker")}
        )
        if marked:
            raise Refusal(
                f"Conflict markers are still in {', '.join(marked)}. Have the session resolve them.",
                Code.WRONG_STATE,
            )
    for path, sides in sides_by_path.items():
        # A deleted or binary side leaves no markers, so only staging shows that someone decided.
        file = tree.folder / path
        if sides < 2 or not file.is_file() or b"\0" in file.read_bytes()[:8000]:
            raise Refusal(
                f"The conflict in {path} is not resolved. Have the session decide it, and `git add` it.",
                Code.WRONG_STATE,
            )


def _refuse_nested_repositories(tree: Git) -> None:
    """Refuses a repository in the work: only a pointer to it would land, and its files would be lost."""
    furnished = furnishings.untouched(tree)
    untracked = tree.names("ls-files", "-z", "--others", "--exclude-standard")
    staged = tree.names("ls-files", "-z", "--stage")
    folders = {path[:-1] for path in untracked if path.endswith("/")}
    folders |= {entry.split("\t", 1)[1] for entry in staged if entry.startswith(SUBMODULE)}
    for path in folders - submodules(tree).keys() - furnished:
        if (tree.folder / path / ".git").exists():
            raise Refusal(
                f"{path} is a git repository of its own. Have the session remove {path}/.git, or move it.",
                Code.WRONG_STATE,
            )
