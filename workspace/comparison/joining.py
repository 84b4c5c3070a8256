"""Combines the work of several sessions into the seed of a step that follows them all.

Each *piece* is moved onto the target's tip as a landing would move it, so the step's `diff` has their work
and nothing else. What two pieces have in common is found by git, as each seed stands for a commit whose
parents are the seeds within it.
"""

import os
import tempfile
from collections.abc import Iterable, Sequence

from attrs import evolve, frozen

from ...domain.worktree import Clash, Seed
from ..hooks import without_hooks
from ..records.repository import Records
from ..runner import Git
from .base import combined, commit_of, stand_in_commit
from .combining import Conflict, merged_tree


@frozen
class Piece:
    seed: Seed
    # The commit that its work is counted from.
    base: str
    # What conflict markers call it.
    label: str


@frozen
class Joined:
    # A file that conflicts is in it as it was before that, since markers could break the worktree's set-up.
    seed: Seed
    clashes: tuple[Clash, ...]


def with_ancestry(records: Records, seed: Seed, within: Iterable[Seed]) -> Seed:
    """Returns a seed that is known to have grown out of those others."""
    git = records.git
    with records.writing():
        kept = (each for each in within if git.look_up("cat-file", "-e", each.tree) is not None)
        parents = dict.fromkeys([seed.head, *(commit_of(git, each) for each in kept)])
        if len(parents) == 1:
            return seed
        records.keep_in_history(commit := stand_in_commit(git, seed.tree, *parents))
    return evolve(seed, commit=commit)


def join(records: Records, start: str, pieces: Sequence[Piece]) -> Joined:
    """Returns the work of all the pieces, as uncommitted changes to the commit `start`."""
    git, so_far = records.git, start
    sides: dict[str, tuple[str | None, ...]] = {}
    labels: dict[str, str] = {}
    with records.writing():
        for piece in pieces:
            work = commit_of(git, piece.seed)
            shared = (git.look_up("merge-base", "--all", so_far, work) or "").split()
            base = combined(git, [piece.base, *shared])
            try:
                # A merge driver may be a script among the files, and the work's must not run unfenced.
                files = merged_tree(git, so_far, work, base, attributes_of=start)
            except Conflict as conflict:
                files = conflict.tree
                labels |= zip(conflict.sides, ("the work so far", piece.label), strict=True)
                for path in conflict.files:
                    sides.setdefault(path, tuple(_entry(git, each, path) for each in (base, so_far, work)))
            so_far = stand_in_commit(git, files, *dict.fromkeys((so_far, work)))
        clashes = tuple(
            Clash(path, _labelled(git, _entry(git, so_far, path), labels), versions)
            for path, versions in sides.items()
        )
        records.keep_seed(seed := Seed(start, _without_markers(git, so_far, clashes)))
    return Joined(seed, clashes)


def _entry(git: Git, commit: str, path: str) -> str | None:
    """Returns the mode and the id of a file, or None if the commit has no file there."""
    facts = git("ls-tree", "-z", "--full-tree", commit, "--", f":(literal){path}").partition("\t")[0].split()
    return f"{facts[0]} {facts[2]}" if facts and facts[1] != "tree" else None


def _labelled(git: Git, entry: str | None, labels: dict[str, str]) -> str | None:
    """Has a file's markers name the sides, where git has put the ids of commits that nobody knows."""
    if entry is None or not entry.startswith("100"):
        return None
    mode, blob = entry.split()
    with tempfile.TemporaryFile() as file:
        git.attempt("cat-file", "blob", blob, into=file)
        file.seek(0)
        text = os.fsdecode(file.read())
    for commit, label in labels.items():
        text = text.replace(commit, label)
    return f"{mode} {git('hash-object', '-w', '--stdin', stdin=text)}"


def _without_markers(git: Git, commit: str, clashes: Sequence[Clash]) -> str:
    entries = [
        f"{earlier}\t{each.path}\0"
        for each in clashes
        if each.marked and (earlier := each.versions[1] or each.versions[2] or each.versions[0])
    ]
    if not entries:
        return git("rev-parse", f"{commit}^{{tree}}")
    with tempfile.TemporaryDirectory() as folder:
        index = without_hooks(git).using("core.splitIndex=false", GIT_INDEX_FILE=f"{folder}/index")
        index("read-tree", commit)
        index("update-index", "-z", "--index-info", stdin="".join(entries))
        return index("write-tree")
