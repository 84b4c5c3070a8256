"""Merging a worktree into the branch that it came from.

The merge is computed apart from any checkout. The user's own then only fast-forwards,
which git does whole or not at all, so a conflict never reaches it.
"""

import shutil
from collections import Counter
from functools import partial
from pathlib import Path

from ..domain.errors import Refusal
from ..domain.text import one_line
from ..domain.worktree import Seed, Worktree
from . import worktrees
from .checkouts import on_paths, stage_all, uncommitted, work_so_far
from .runner import Git, GitFailed
from .submodules import copy_commits_home, submodules
from .unseen_files import unseen_files

_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Conflict(Exception):
    def __init__(self, files: list[str]) -> None:
        self.files = files


def target_checkout(git: Git, worktree: Worktree) -> str | None:
    """Where the target branch is checked out, if anywhere."""
    worktrees.require_repository(git)
    if worktree.target is None:
        raise Refusal(
            f"It started from a detached HEAD, so it has no branch to go to. Merge {worktree.branch} by hand."
        )
    if not git.commit(f"refs/heads/{worktree.target}"):
        raise Refusal(
            f"The branch {worktree.target} is gone from {git.folder}. Restore it, "
            f"or merge {worktree.branch} by hand."
        )
    # Meanwhile the branch looks as if it were checked out nowhere, and an abort would take the merge off it.
    common = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    for name in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
        for mark in (*common.glob(name), *common.glob(f"worktrees/*/{name}")):
            if mark.read_text().strip().removeprefix("refs/heads/") == worktree.target:
                raise Refusal(f"{worktree.target} is being rebased or bisected. Finish that, then merge.")
    folder = None
    for field in git.names("worktree", "list", "--porcelain", "-z"):
        if field.startswith("worktree "):
            folder = field.removeprefix("worktree ")
        elif field == f"branch refs/heads/{worktree.target}":
            return folder
    return None


def land(git: Git, worktree: Worktree, title: str, *, squash: bool) -> str:
    """Returns the commit of the worktree that was merged."""
    checkout, target = target_checkout(git, worktree), f"refs/heads/{worktree.target}"
    tip = commit_pending(git, worktree, title)
    before = git("rev-parse", "--verify", target)
    if git.contains(before, tip):
        return tip
    after = tip
    if squash or not git.contains(tip, before):
        status, output, errors = git.attempt(
            "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", before, tip
        )
        tree, *files = output.rstrip("\0").split("\0")
        if status == 1 and tree:
            raise Conflict(files)
        if status:
            raise GitFailed("merging needs git 2.38 or newer" if "usage" in errors else one_line(errors))
        parents = ["-p", before] if squash else ["-p", before, "-p", tip]
        signed = ["-S"] if git.look_up("config", "--type=bool", "commit.gpgSign") == "true" else []
        after = git(
            "commit-tree", *signed, *parents, tree, stdin=f"{title if squash else f'Merge: {title}'}\n"
        )
    if checkout:
        _fast_forward(git.at(checkout), after, worktree.seed)
    else:
        git("update-ref", "-m", f"merge {worktree.branch}", target, after, before)
    return tip


def _fast_forward(checkout: Git, after: str, seed: Seed | None) -> None:
    """Uncommitted work that the session started from is in the merge, so it gives way if it is unchanged."""
    merge = partial(
        checkout, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", after
    )
    if seed is None or not (carried := _carried(checkout, after, seed)):
        merge()
        return
    rewritten = carried & _differing(checkout, seed.tree, after)

    def put(files: str, index: str) -> None:
        on_paths(checkout, rewritten, "restore", f"--source={files}")
        on_paths(checkout, carried, "reset", "--quiet", index)

    put(after, after)
    try:
        merge()
    except GitFailed:
        put(seed.tree, "HEAD")
        raise


def _carried(checkout: Git, after: str, seed: Seed) -> set[str]:
    """The uncommitted files in the merge's way, provided that all are just as the session found them."""
    in_the_way = _differing(checkout, "HEAD", after) & set(uncommitted(checkout))
    edited_since = _differing(checkout, seed.tree, work_so_far(checkout, ()).tree)
    partly_staged = _differing(checkout, "--cached") & _differing(checkout)
    return set() if in_the_way & (edited_since | partly_staged) else in_the_way


def _differing(git: Git, *sides: str) -> set[str]:
    return set(git.names("diff", "--name-only", "--no-renames", "-z", *sides, "--"))


def commit_pending(git: Git, worktree: Worktree, title: str) -> str:
    if not Path(worktree.path).exists():
        if tip := git.commit(f"refs/heads/{worktree.branch}"):
            return tip
        raise Refusal(
            "Its folder and its branch have both been deleted, so there is nothing to merge. Delete the row."
        )
    worktrees.mend(git, worktree)
    tree = git.at(worktree.path)
    copy_commits_home(tree, Path(worktree.source), worktree.branch)
    _refuse_unfinished(tree)
    _refuse_nested_repositories(tree)
    merging = tree.commit("MERGE_HEAD")
    stage_all(tree, worktree.copied)
    if merging or tree.attempt("diff", "--cached", "--quiet")[0]:
        tree("commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=title)
    return tree("rev-parse", "HEAD")


def _refuse_unfinished(tree: Git) -> None:
    """Staging everything would pass a conflict off as resolved."""
    own = Path(tree("rev-parse", "--absolute-git-dir"))
    for mark, what in _UNFINISHED.items():
        if (own / mark).exists():
            raise Refusal(f"A {what} is under way in its worktree. Have the session finish or abort it.")
    stages = Counter(
        entry.split("\t", 1)[1]
        for entry in tree.names("ls-files", "-z", "--unmerged")
        if entry.split()[2] != "1"
    )
    if stages or (own / "MERGE_HEAD").exists():
        report = tree.attempt("diff", "--check", "HEAD")[1].splitlines()
        if marked := sorted(
            {line.rsplit(":", 2)[0] for line in report if line.endswith("leftover conflict marker")}
        ):
            raise Refusal(
                f"Conflict markers are still in {', '.join(marked)}. Have the session resolve them."
            )
    for path, sides in stages.items():
        # A deleted or binary side leaves no markers, so only staging shows that someone decided.
        file = tree.folder / path
        if sides < 2 or not file.is_file() or b"\0" in file.read_bytes()[:8000]:
            raise Refusal(
                f"The conflict in {path} is not resolved. Have the session decide it, and `git add` it."
            )


def _refuse_nested_repositories(tree: Git) -> None:
    """Git would merge only a pointer to one, and its files would go with the worktree."""
    untracked = [
        path[:-1]
        for path in tree.names("ls-files", "-z", "--others", "--exclude-standard")
        if path.endswith("/")
    ]
    pointers = [
        entry.split("\t", 1)[1]
        for entry in tree.names("ls-files", "-z", "--stage")
        if entry.startswith("160000")
    ]
    for path in {*untracked, *pointers} - submodules(tree).keys():
        if (tree.folder / path / ".git").exists():
            raise Refusal(
                f"{path} is a git repository of its own. Have the session remove {path}/.git, or move it."
            )


def start_resolving(git: Git, worktree: Worktree) -> None:
    """Leaves the conflict in the session's own worktree."""
    if not Path(worktree.path).exists():
        worktrees.create(git, worktree)
    git.at(worktree.path).attempt("merge", "--no-commit", "--no-ff", f"refs/heads/{worktree.target}")


def clear_away(git: Git, worktree: Worktree, merged: str, keep: Path) -> tuple[str | None, list[str]]:
    """Removes a merged worktree. Returns why not if it didn't, and the files that it moved to `keep`."""
    tree, tip = git.at(worktree.path), git.commit(f"refs/heads/{worktree.branch}")
    exists = tree.folder.exists()
    if exists and (files := uncommitted(tree, worktree.copied)):
        return f"{one_line(', '.join(files), 100)} changed during the merge.", []
    if not all(git.contains(merged, each) for each in (tip, exists and tree.commit("HEAD")) if each):
        return "it has commits that were not merged.", []
    unseen = unseen_files(tree, worktree) if exists else []
    for path in unseen:
        (keep / path).parent.mkdir(0o700, parents=True, exist_ok=True)
        shutil.move(tree.folder / path, keep / path)
    worktrees.remove(git, worktree, branch=True)
    return None, unseen
