"""Records the files of a worktree or a checkout as commits among a session's records.

Every commit that is recorded has the one before as a parent, so one ref reaches all of a kind. Files are
staged
in a scratch index, and no hook runs.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from ...domain.session.parts.history import Snapshot
from ...domain.worktree import Changes, Seed, Worktree
from ..checkouts import empty_tree, stage_all, work_so_far
from ..difference import Difference
from ..formats import path_in_status
from ..hooks import without_hooks
from ..runner import AT_A_FIXED_TIME, Git, GitFailed
from .repository import Records

# A run names this many of its files at most, as its session's record holds them. The totals count them all.
_PATHS_KEPT = 20
# The kind of ref for the user's own files, which are recorded only to guard them, and go to no other machine.
CHECKOUT = "checkout"
_STATUS = (
    "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
    "--untracked-files=all", "--ignore-submodules=dirty",
)  # fmt: skip


def take(
    records: Records,
    folder: str,
    earlier: Snapshot | None,
    message: str,
    worktree: Worktree | None = None,
    kind: str = "history",
) -> Snapshot:
    """Returns the files in a folder as they are, which is `worktree` if that is given.

    If they are as in `earlier`, nothing is written.
    """
    tree = without_hooks(records.git.at(folder))
    entries = tree.names(*_STATUS)
    head = next(entry for entry in entries if entry.startswith("# branch.oid ")).split()[-1]
    if head == "(initial)":
        head = _commit(records, empty_tree(tree), (), "Before the first commit", **AT_A_FIXED_TIME)
    paths = [path_in_status(entry) for entry in entries if not entry.startswith("#")]
    # A folder here is a repository of its own, whose time says nothing of its commit.
    has_repository = any((tree.folder / path).is_dir() for path in paths)
    fingerprint = None if has_repository else _fingerprint(tree, head, paths)
    merging = tree.commit("MERGE_HEAD") if tree.path_of("MERGE_HEAD").exists() else None
    found = Snapshot(head, (worktree.base if worktree else None) or head, head, fingerprint, merging)
    if earlier and fingerprint and (earlier.fingerprint, earlier.base) == (fingerprint, found.base):
        return earlier
    if not paths and head == found.base:
        records.keep_in_history(head)
        return found
    with records.writing(), tree.scratch_index() as scratch:
        # Git refuses a nested repository that has no commit, and a file that can't be read. The rest counts.
        is_partial = has_repository or not all(_can_read(tree.folder / path) for path in paths)
        with suppress(*([GitFailed] if is_partial else [])):
            stage_all(scratch, worktree.copied if worktree else (), "--ignore-errors")
        files = scratch("write-tree")
        is_on_same_commits = earlier and (earlier.head, earlier.base) == (head, found.base)
        if (
            earlier
            and is_on_same_commits
            and tree.look_up("rev-parse", f"{earlier.commit}^{{tree}}") == files
        ):
            return evolve(earlier, fingerprint=fingerprint, merging=merging)
        return evolve(found, commit=keep(records, files, found, message, kind))


def as_made(records: Records, worktree: Worktree) -> Snapshot:
    """Returns the files that a worktree was made with, without looking at it."""
    seed = worktree.seed
    head = seed.head if seed else worktree.base
    assert head
    found = Snapshot(head, worktree.base or head, head)
    records.keep_in_history(head, found.base)
    if seed is None or records.git.look_up("rev-parse", f"{head}^{{tree}}") == seed.tree:
        return found
    return evolve(found, commit=keep(records, seed.tree, found, "Before run 1"))


def take_seed(records: Records, folder: str, except_for: tuple[str, ...]) -> Seed:
    """Returns a checkout's work so far, and keeps that for however long its worktree takes to be made."""
    with records.writing():
        seed = work_so_far(records.git.at(folder), except_for)
        records.keep_seed(seed)
    return seed


def seed_at(records: Records, files: Snapshot, taken_from: str) -> Seed:
    """Is like `take_seed`, for files that were recorded earlier, perhaps by a session that is then purged."""
    tree = records.git.look_up("rev-parse", "--verify", "--quiet", f"{files.commit}^{{tree}}")
    if tree is None:
        raise GitFailed(f"That run's commit, {files.commit[:12]}, is no longer in {records.folder}")
    records.give_back_large_files()
    records.keep_seed(seed := Seed(files.head, tree, taken_from))
    return seed


def only_recorded(records: Records, files: Snapshot, worktree: Worktree) -> list[str]:
    """Returns the files whose recorded changes have reached neither the worktree's branch nor its target."""

    def differing_from(commit: str) -> set[str]:
        return set(
            records.git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", commit, files.commit)
        )

    if records.git.commit(f"refs/heads/{worktree.branch}") not in (None, files.head):
        # Whoever has committed since has seen them.
        return []
    target = records.git.commit(worktree.target.ref) or files.head
    return sorted(differing_from(files.head) & differing_from(target))


def between(git: Git, before: Snapshot, after: Snapshot) -> Difference:
    return Difference(git, (before.commit, after.commit))


def count(git: Git, before: Snapshot, after: Snapshot) -> Changes:
    if before.commit == after.commit:
        return Changes(0, 0, 0, ())
    return between(git, before, after).count(_PATHS_KEPT)[0]


def _can_read(path: Path) -> bool:
    return not path.is_file() or os.access(path, os.R_OK)


def _fingerprint(tree: Git, head: str, paths: list[str]) -> str:
    """Sums up the commit, and the size and change time of each file that differs from it."""
    digest = hashlib.sha256(head.encode())
    for path in paths:
        digest.update(os.fsencode(f"\0{path}\0"))
        with suppress(FileNotFoundError, NotADirectoryError):
            status = (tree.folder / path).lstat()
            digest.update(f"{status.st_ino} {status.st_size} {status.st_ctime_ns}".encode())
    return digest.hexdigest()[:32]


def keep(records: Records, files: str, snapshot: Snapshot, message: str, kind: str = "history") -> str:
    """Commits a tree under the session's ref of that kind, and returns the commit."""
    ref = records.ref(kind)
    parents = dict.fromkeys(filter(None, (records.bare.commit(ref), snapshot.head, snapshot.base)))
    commit = _commit(records, files, parents, message)
    records.keep(ref, commit, snapshot.base)
    records.keep_large_files(snapshot.head, files)
    return commit


def _commit(records: Records, files: str, parents: Iterable[str], message: str, **variables: str) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    git = records.bare.using(**variables)
    return git("commit-tree", "--no-gpg-sign", *options, files, stdin=f"{message}\n")
