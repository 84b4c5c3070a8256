"""Reads a git checkout: where it stands, what is uncommitted, and what a session has changed in it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..domain.errors import Code, Refusal
from ..domain.session.record import Session
from ..domain.worktree import Changes, Checkout, Seed, Worktree
from . import furnishings
from .difference import Difference
from .own_git.folder import OwnGit
from .runner import Git, GitFailed

# A session's changes name this many files at most. The totals count them all.
_PATHS_KEPT = 300
# This prints a line each for the checkout's root, its repository's git folder, its commit and its branch.
_DESCRIBE_CHECKOUT = (
    "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir",
    "HEAD", "--symbolic-full-name", "HEAD",
)  # fmt: skip


def find_checkout(git: Git) -> Checkout | None:
    """Returns the checkout that git's folder is in, or None if the folder is outside git."""
    if not any((folder / ".git").exists() for folder in (git.folder, *git.folder.parents)):
        return None
    if "\n" in str(git.folder.resolve()):
        raise Refusal(
            f"The path {str(git.folder)!r} has a line break, which git's files can't hold. Rename it.",
            Code.INVALID,
        )
    _, output, errors = git.query(*_DESCRIBE_CHECKOUT)
    if "not a git repository" in errors:
        return None
    lines = output.split("\n")
    if len(lines) < 2:
        raise Refusal(
            f"git can't read {git.folder}: {errors.strip()} Put that right, or choose another directory.",
            Code.GIT_FAILED,
        )
    root, git_folder, *head_lines = lines
    if (own := OwnGit.beside(root)).exists:
        repo = own.ties().project
    else:
        repo = str(Path(git_folder).parent) if Path(git_folder).name == ".git" else root
    # Before the first commit, git stops short of the last line.
    if len(head_lines) < 2:
        return Checkout(root, repo, head=None, branch=None)
    head, ref = head_lines
    branch = None if ref == "HEAD" else ref.removeprefix("refs/heads/")
    return Checkout(root, repo, head, branch)


def uncommitted(git: Git, except_for: tuple[str, ...] = (), *, submodules: bool = True) -> list[str]:
    """Returns the paths that are changed, staged or untracked, other than furnishings."""
    not_work = {*except_for, *furnishings.untouched(git)}
    options = ("--untracked-files=all", f"--ignore-submodules={'none' if submodules else 'all'}")
    entries = git.names("status", "--porcelain", "-z", "--no-renames", *options)
    # Each entry is two letters of status, a space and the path.
    paths = (entry[3:] for entry in entries)
    return [path for path in paths if path not in not_work]


def stage_all(git: Git, except_for: tuple[str, ...], *options: str) -> None:
    """Stages every change but furnishings and those to the given paths. `options` are for `git add`."""
    versions = furnishings.versions_to_stage(git) | dict.fromkeys(except_for, "HEAD")
    try:
        # Without --sparse, git refuses a file that the session made outside the sparse patterns.
        git("add", "--all", "--sparse", *options)
    finally:
        for commit in set(versions.values()):
            pathspecs = "\0".join(f":(literal){path}" for path in versions if versions[path] == commit)
            git("reset", "--quiet", commit, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=pathspecs)
        if versions and "--intent-to-add" in options:
            # The caller is about to compare the files themselves, and must see these as the index has them.
            indexed = "\0".join(versions.keys() & git.names("ls-files", "-z"))
            git("update-index", "--assume-unchanged", "-z", "--stdin", stdin=indexed)


def work_so_far(git: Git, except_for: tuple[str, ...]) -> Seed:
    """Returns the checkout's commit and a tree of its files as they are now. Its index is left alone."""
    with git.scratch_index() as scratch:
        stage_all(scratch, except_for)
        return Seed(git("rev-parse", "--verify", "HEAD"), scratch("write-tree"), str(git.folder))


def tree_of_work(git: Git, except_for: tuple[str, ...]) -> str:
    """Returns the id of the tree that `work_so_far` would give, and leaves no object behind."""
    with tempfile.TemporaryDirectory() as scratch:
        return work_so_far(git.borrowing(git.path_of("objects"), writing_to=Path(scratch)), except_for).tree


def changes(git: Git, session: Session) -> Changes:
    """Counts the files and lines that a session has changed."""
    return changes_and_old_names(git, session)[0]


def changes_and_old_names(git: Git, session: Session) -> tuple[Changes, tuple[str, ...]]:
    """Returns a session's changes, and the names that its renamed files had before."""
    with since_base(git, session) as difference:
        return difference.count(_PATHS_KEPT)


def changes_between(git: Git, before: str, after: str) -> Changes:
    return Difference(git, (before, after)).count(_PATHS_KEPT)[0]


def base_of(git: Git, session: Session) -> str:
    """Returns the commit, or the empty tree, that a session's changes are counted from."""
    worktree = session.work.worktree
    base = session.work.base or empty_tree(git.at(worktree.source if worktree else git.folder))
    if worktree and worktree.target and git.folder.exists():
        return _base_after_updates(git, worktree, base)
    return base


@contextmanager
def since_base(git: Git, session: Session) -> Iterator[Difference]:
    """Yields everything since the session's base: committed or not, tracked or not."""
    work, worktree = session.work, session.work.worktree
    base = base_of(git, session)
    if worktree and not git.folder.exists():
        # Only the worktree's branch is left to compare.
        yield Difference(git.at(work.project), (base, f"refs/heads/{worktree.branch}"))
        return
    with git.scratch_index() as scratch:
        # Git refuses a nested repository that has no commit; the rest still counts.
        with suppress(GitFailed):
            stage_all(scratch, worktree.copied if worktree else (), "--intent-to-add", "--ignore-errors")
        yield Difference(scratch, (base,))


def _base_after_updates(git: Git, worktree: Worktree, base: str) -> str:
    """Moves the base past what came in from the target branch, as that is not the session's own work."""
    tip = "MERGE_HEAD" if git.path_of("MERGE_HEAD").exists() else "HEAD"
    target = git.users_commit(f"refs/heads/{worktree.target}")
    shared = target and git.look_up("merge-base", tip, target)
    # Or the session has left its base behind, by a rebase or a reset.
    if shared and shared != base and (git.contains(shared, base) or not git.contains(tip, base)):
        return shared
    return base


def empty_tree(git: Git) -> str:
    """Returns the id of the empty tree, which is the base of work that began before the first commit."""
    return git("hash-object", "-t", "tree", "--stdin")
