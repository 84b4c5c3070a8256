"""Turns a session's files into git trees, and compares and reads those.

A review is always of two trees, so what it shows can't shift while somebody reads it.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from attrs import frozen

from ...domain.errors import Code, Refusal
from ...domain.review.patches import ChangedFile, changed_files
from ...domain.session.record import Session
from ..checkouts import stage_readable
from ..comparison.own_work import base_of
from ..hooks import without_hooks
from ..runner import Git

# Git counts a larger file as binary, and so neither it nor we hold its diff in memory.
_SETTINGS = ("core.bigFileThreshold=8m", "diff.suppressBlankEmpty=false")
_DIFF = (
    "diff", "--raw", "-z", "--no-abbrev", "--no-ext-diff", "--no-color", "--no-relative",
    "--submodule=short", "--ignore-submodules=none", "--inter-hunk-context=0",
)  # fmt: skip
CONTEXT_LINES = 3


@frozen
class Trees:
    """Each is the id of a tree, or of a commit that stands for its tree."""

    before: str
    after: str


def checked_id(object_id: str) -> str:
    """Refuses anything but the full id of a git object, so that no client's text becomes an option."""
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", object_id):
        raise Refusal("A tree must be given by its full id.", Code.INVALID)
    return object_id


def work_of(git: Git, session: Session) -> Trees:
    """Returns a session's base, and its files as they are now. `git` is in its checkout."""
    worktree = session.work.worktree
    if worktree and not git.folder.exists():
        branch = git.at(session.work.project)("rev-parse", "--verify", f"refs/heads/{worktree.branch}")
        return Trees(base_of(git, session), branch)
    with staged(git, session) as scratch:
        return Trees(base_of(git, session), scratch("write-tree"))


@contextmanager
def staged(git: Git, session: Session) -> Iterator[Git]:
    """Yields git with a scratch index that has all the session's work."""
    worktree = session.work.worktree
    with without_hooks(git).scratch_index() as scratch:
        stage_readable(scratch, worktree.copied if worktree else ())
        yield scratch


def compare(git: Git, trees: Trees, *, context: int = CONTEXT_LINES) -> list[ChangedFile]:
    """Returns the files that differ, each with its hunks."""
    return _diff(git, trees, "--find-renames", "--patch", f"--unified={context}")


def list_changes(git: Git, trees: Trees, *, renames: bool = False) -> list[ChangedFile]:
    """Returns the files that differ, without reading them."""
    return _diff(git, trees, "--find-renames" if renames else "--no-renames")


def _diff(git: Git, trees: Trees, *options: str) -> list[ChangedFile]:
    if trees.before == trees.after:
        return []
    git = git.using(*_SETTINGS, GIT_DIFF_OPTS="")
    return changed_files(git(*_DIFF, *options, trees.before, trees.after, "--"))


def text_of(git: Git, tree: str, path: str) -> str | None:
    """Returns a file as diffs show it, without its last newline. None if the tree has no such file."""
    status, kind, _ = git.attempt("cat-file", "-t", f"{tree}:{path}")
    return None if status or kind != "blob" else git("cat-file", "--textconv", f"{tree}:{path}")


def with_changes(git: Git, tree: str, changes: Iterable[ChangedFile]) -> str:
    """Returns a tree like this one, in which each of these paths is as its change leaves it."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = without_hooks(git).using("core.splitIndex=false", GIT_INDEX_FILE=f"{folder}/index")
        scratch("read-tree", tree)
        put_in_index(scratch, changes)
        return scratch("write-tree")


def put_in_index(git: Git, changes: Iterable[ChangedFile]) -> None:
    # Removals sort first, as a file may take the place of a folder.
    entries = sorted(f"{each.mode} {each.blob}\t{each.path}\0" for each in changes)
    git("update-index", "-z", "--index-info", stdin="".join(entries))


def generated_by_attribute(git: Git, paths: list[str]) -> dict[str, bool]:
    """Returns what `linguist-generated` in .gitattributes says, for the paths that have it."""
    fields = git("check-attr", "-z", "--stdin", "linguist-generated", stdin="\0".join(paths)).split("\0")
    values = zip(fields[::3], fields[2::3], strict=False)
    return {path: value in ("set", "true") for path, value in values if value != "unspecified"}
