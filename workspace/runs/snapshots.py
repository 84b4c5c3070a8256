"""Records a worktree's files as commits that no branch has.

Each session has one private ref. Every commit that is recorded has the one before as a parent, so that ref
keeps them all from `git gc`. Files are staged in a scratch index, and no hook runs. In each function, `git`
is at the repository's main checkout.
"""

import hashlib
import os
from contextlib import suppress

from attrs import evolve

from ...domain.session.parts.history import Snapshot
from ...domain.worktree import Changes, Worktree
from ..checkouts import stage_all
from ..difference import Difference
from ..formats import path_in_status
from ..hooks import without_hooks
from ..runner import DURABLE, OWN_IDENTITY, Git, GitFailed

# A run names this many of its files at most, as its session's record holds them. The totals count them all.
_PATHS_KEPT = 20
_STATUS = (
    "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
    "--untracked-files=all", "--ignore-submodules=dirty",
)  # fmt: skip


def ref_of(session_id: str) -> str:
    return f"refs/agent-board/history/{session_id}"


def take(git: Git, worktree: Worktree, session_id: str, earlier: Snapshot | None, message: str) -> Snapshot:
    """Returns the worktree's files as they are. If they are as in `earlier`, nothing is written."""
    tree = without_hooks(git.at(worktree.path)).using(*DURABLE)
    entries = tree.names(*_STATUS)
    head = next(entry for entry in entries if entry.startswith("# branch.oid ")).split()[-1]
    paths = [path_in_status(entry) for entry in entries if not entry.startswith("#")]
    # A folder here is a repository of its own, whose time says nothing of its commit.
    has_repository = any((tree.folder / path).is_dir() for path in paths)
    fingerprint = None if has_repository else _fingerprint(tree, head, paths)
    found = Snapshot(head, worktree.base or head, head, fingerprint)
    if earlier and fingerprint and (earlier.fingerprint, earlier.base) == (fingerprint, found.base):
        return earlier
    if not paths and head == found.base:
        return found
    with tree.scratch_index() as scratch:
        # Git refuses a nested repository that has no commit; the rest still counts.
        with suppress(*([GitFailed] if has_repository else [])):
            stage_all(scratch, worktree.copied, "--ignore-errors")
        files = scratch("write-tree")
    is_on_same_commits = earlier and (earlier.head, earlier.base) == (head, found.base)
    if earlier and is_on_same_commits and git.look_up("rev-parse", f"{earlier.commit}^{{tree}}") == files:
        return evolve(earlier, fingerprint=fingerprint)
    return evolve(found, commit=_keep(git, session_id, files, found, message))


def as_made(git: Git, worktree: Worktree, session_id: str) -> Snapshot:
    """Returns the files that a worktree was made with, without looking at it."""
    seed = worktree.seed
    head = seed.head if seed else worktree.base
    assert head
    found = Snapshot(head, worktree.base or head, head)
    if seed is None or git.look_up("rev-parse", f"{head}^{{tree}}") == seed.tree:
        return found
    return evolve(found, commit=_keep(git, session_id, seed.tree, found, "Before run 1"))


def between(git: Git, before: Snapshot, after: Snapshot) -> Difference:
    return Difference(git, (before.commit, after.commit))


def count(git: Git, before: Snapshot, after: Snapshot) -> Changes:
    if before.commit == after.commit:
        return Changes(0, 0, 0, ())
    return between(git, before, after).count(_PATHS_KEPT)[0]


def forget(git: Git, session_id: str) -> None:
    without_hooks(git).attempt("update-ref", "-d", ref_of(session_id))


def _fingerprint(tree: Git, head: str, paths: list[str]) -> str:
    """Sums up the commit, and the size and change time of each file that differs from it."""
    digest = hashlib.sha256(head.encode())
    for path in paths:
        digest.update(os.fsencode(f"\0{path}\0"))
        with suppress(FileNotFoundError, NotADirectoryError):
            status = (tree.folder / path).lstat()
            digest.update(f"{status.st_ino} {status.st_size} {status.st_ctime_ns}".encode())
    return digest.hexdigest()[:32]


def _keep(git: Git, session_id: str, files: str, snapshot: Snapshot, message: str) -> str:
    """Commits a tree under the session's ref, and returns the commit."""
    git, ref = without_hooks(git).using(*DURABLE, **OWN_IDENTITY), ref_of(session_id)
    parents = dict.fromkeys(filter(None, (git.commit(ref), snapshot.head, snapshot.base)))
    options = [word for parent in parents for word in ("-p", parent)]
    commit = git("commit-tree", "--no-gpg-sign", *options, files, stdin=f"{message}\n")
    git("update-ref", ref, commit)
    return commit
