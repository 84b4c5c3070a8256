"""Puts the uncommitted work that a worktree starts from, its *seed*, into its files."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ...domain.worktree import Clash, Seed, Target
from .. import furnishings
from ..hooks import without_hooks
from ..runner import Git
from . import filters


def apply_seed(
    tree: Git, seed: Seed, *, target: Target | None = None, fetch_from: Path | None = None
) -> None:
    """Writes a seed's files into a worktree at its commit. `fetch_from` is a clone with its objects."""
    tree = without_hooks(tree)
    if fetch_from:
        options = ("--quiet", "--no-tags", "--no-recurse-submodules")
        tree.using("protocol.file.allow=always")("fetch", *options, str(fetch_from), seed.tree)
    changed = tree.names(
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        "--no-renames",
        "--ignore-submodules=none",
        seed.head,
        seed.tree,
    )
    furnishings.begin(tree, changed, target)
    if not changed:
        return
    filters.write_files(tree, "read-tree", "-u", "--reset", "--no-recurse-submodules", seed.tree)
    write_left_out(tree, changed)
    tree("reset", "--quiet", "--no-recurse-submodules")


def open_conflicts(tree: Git, clashes: Sequence[Clash]) -> None:
    """Leaves these files as a merge that has stopped at them would: with markers, and unmerged."""
    tree = without_hooks(tree)
    marked = [each for each in clashes if each.marked]
    tree("update-index", "-z", "--index-info", stdin="".join(f"{c.marked}\t{c.path}\0" for c in marked))
    tree("checkout-index", "--force", "-z", "--stdin", stdin="\0".join(each.path for each in marked))
    absent, entries = f"0 {'0' * len(tree('rev-parse', 'HEAD'))}", []
    for clash in clashes:
        stages = (f"{each} {stage}" for stage, each in enumerate(clash.versions, 1) if each)
        entries += [f"{each}\t{clash.path}\0" for each in (absent, *stages)]
    tree("update-index", "-z", "--index-info", stdin="".join(entries))
    # The set-up saw only one side, so it runs again before the check.
    furnishings.note_set_up_at(tree, "a conflict")


def write_left_out(tree: Git, changed: Collection[str]) -> None:
    """Writes those of the work's files that a sparse checkout has left out, as outside its patterns."""
    entries = tree.names("ls-files", "-z", "-t")
    if left_out := {entry[2:] for entry in entries if entry[0] == "S"} & set(changed):
        paths = "\0".join(left_out)
        tree("checkout-index", "--force", "--ignore-skip-worktree-bits", "-z", "--stdin", stdin=paths)
