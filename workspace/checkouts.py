"""Reads a git checkout: where it stands, and what is uncommitted there."""

import time
from collections.abc import Callable
from pathlib import Path

from ..domain.errors import Code, Refusal
from ..domain.worktree import Changes, Checkout, Seed
from . import furnishings
from .difference import Difference
from .own_git.folder import OwnGit
from .runner import Git, GitFailed, reason_in

# A session's changes name this many files at most. The totals count them all.
PATHS_KEPT = 300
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
    return _status(git, except_for, f"--ignore-submodules={'none' if submodules else 'all'}")[0]


def uncommitted_and_ignored(git: Git, except_for: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Returns the ignored paths too, from the same look at the files. Those in submodules are left out."""
    return _status(git, except_for, "--ignore-submodules=none", "--ignored=matching")


def _status(git: Git, except_for: tuple[str, ...], *options: str) -> tuple[list[str], list[str]]:
    not_work = {*except_for, *furnishings.untouched(git)}
    status, output, errors = git.using(LANGUAGE="en").attempt(
        "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", *options
    )
    # Git only warns of a folder that it can't read, and that may hold work.
    if status or "could not open directory" in errors:
        raise GitFailed(reason_in(errors))
    # Each entry is two letters of status, a space and the path.
    entries = [(entry[:2] == "!!", entry[3:]) for entry in output.split("\0") if entry]
    changed = [path for is_ignored, path in entries if not is_ignored and path not in not_work]
    return changed, [path.rstrip("/") for is_ignored, path in entries if is_ignored]


def stage_all(git: Git, except_for: tuple[str, ...], *options: str) -> None:
    """Stages every change but furnishings and those to the given paths. `options` are for `git add`."""
    versions = furnishings.versions_to_stage(git, except_for)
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


def stage_readable(git: Git, except_for: tuple[str, ...], *options: str) -> None:
    """Is like `stage_all`, but passes over a nested repository that has no commit, which git refuses."""
    try:
        stage_all(git.using(LANGUAGE="en"), except_for, "--ignore-errors", *options)
    except GitFailed as failure:
        if "does not have a commit checked out" not in str(failure):
            raise


def work_so_far(git: Git, except_for: tuple[str, ...]) -> Seed:
    """Returns the checkout's commit and a tree of its files as they are now. Its index is left alone."""
    with git.scratch_index() as scratch:
        stage_all(scratch, except_for)
        return Seed(git("rev-parse", "--verify", "HEAD"), scratch("write-tree"), str(git.folder), time.time())


def take_into_index(index: Git, before: str, after: str, is_wanted: Callable[[str], bool]) -> None:
    """Gives an index the version in the tree `after` of each wanted path that differs from `before`."""
    fields = index.names("diff-tree", "-r", "-z", "--no-renames", before, after)
    entries = ((facts.split(), path) for facts, path in zip(fields[::2], fields[1::2], strict=True))
    # Removals sort first, as a file may take the place of a folder.
    lines = sorted(f"{facts[1]} {facts[3]}\t{path}\0" for facts, path in entries if is_wanted(path))
    index("update-index", "-z", "--index-info", stdin="".join(lines))


def changes_between(git: Git, before: str, after: str) -> Changes:
    return Difference(git, (before, after)).count(PATHS_KEPT)[0]


def empty_tree(git: Git) -> str:
    """Returns the id of the empty tree, which is the base of work that began before the first commit."""
    return git("hash-object", "-t", "tree", "--stdin")
