"""Commits what a session has left uncommitted in its worktree, unless that would lose or garble work."""

from collections import Counter
from pathlib import Path

from ..domain.errors import Code, Refusal
from ..domain.worktree import Worktree
from .checkouts import stage_all
from .runner import DURABLE, Git
from .submodules import copy_commits_home, rescue_dormant_clones, submodules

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
    is_merging = tree.path_of("MERGE_HEAD").exists()
    copy_commits_home(tree, Path(worktree.source), worktree.branch)
    _refuse_unfinished_command(tree)
    _refuse_unresolved_conflicts(tree, is_merging=is_merging)
    _refuse_nested_repositories(tree)
    stage_all(tree, worktree.copied)
    has_changes = tree.attempt("diff", "--cached", "--quiet")[0] != 0
    if is_merging or has_changes:
        tree("commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=title)
    return tree("rev-parse", "HEAD")


def _refuse_unfinished_command(tree: Git) -> None:
    own_folder = Path(tree("rev-parse", "--absolute-git-dir"))
    for mark, command in _UNFINISHED.items():
        if (own_folder / mark).exists():
            raise Refusal(
                f"A {command} is under way in its worktree. Have the session finish or abort it.",
                Code.WRONG_STATE,
            )


def _refuse_unresolved_conflicts(tree: Git, *, is_merging: bool) -> None:
    """Staging everything would pass a conflict off as resolved."""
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
    """Git would merge only a pointer to one, and its files would go with the worktree."""
    untracked = tree.names("ls-files", "-z", "--others", "--exclude-standard")
    staged = tree.names("ls-files", "-z", "--stage")
    folders = {path[:-1] for path in untracked if path.endswith("/")}
    folders |= {entry.split("\t", 1)[1] for entry in staged if entry.startswith("160000")}
    for path in folders - submodules(tree).keys():
        if (tree.folder / path / ".git").exists():
            raise Refusal(
                f"{path} is a git repository of its own. Have the session remove {path}/.git, or move it.",
                Code.WRONG_STATE,
            )
