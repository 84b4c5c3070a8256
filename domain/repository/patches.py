"""Reads git's lists of changed files, patches and conflicts, to tell how two lines of work relate."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from attrs import frozen

# A conflict in git's diff3 style. Its groups are the target's side, the common ancestor and the work's side.
_CONFLICT = re.compile(r"^<{7} [^\n]*\n(.*?)^\|{7} [^\n]*\n(.*?)^={7}\r?\n(.*?)^>{7} [^\n]*\n", re.M | re.S)
# Comparing the sides of a conflict takes quadratic time, so longer ones are taken to differ.
_MOST_LINES_IN_CONFLICT = 2000


@frozen
class Footprint:
    """The places in a tree where some changes could get in the way of others."""

    paths: frozenset[str]
    # The folders that those are in, at any depth.
    folders: frozenset[str]

    def meets(self, other: "Footprint") -> bool:
        """False only if the two sets of changes are sure to have nothing to do with each other."""
        return bool(self.paths & other.paths or self.paths & other.folders or self.folders & other.paths)


def footprint_of(changes: Iterable[tuple[str, str]]) -> Footprint:
    """Each change is git's letter for its kind, and a path. A rename is a deletion and an addition."""
    paths = set()
    for kind, path in changes:
        paths.add(path.rstrip("/"))
        # Any of its folders may have been renamed, which conflicts with a file that is added there.
        if kind == "D":
            paths.add(path.split("/")[0])
    return Footprint(frozenset(paths), frozenset(folder for path in paths for folder in _folders_of(path)))


def _folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def changed_lines(patch: str) -> set[str]:
    """Returns the lines that a patch adds or removes, each with its sign."""
    lines = patch.split("\n")
    return {line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- "))}


def commits_that_may_complete(patch: str, history: Iterable[tuple[str, str]]) -> list[str]:
    """Returns the commits by which every line of the patch had been added or removed, if only somewhere.

    `history` has each commit with its own patch, oldest first. This spares a trial merge with all the others.
    """
    lines = changed_lines(patch)
    opposite = {"+": "-", "-": "+"}
    # A line that only moves may not be in another diff of the same change.
    missing = {line for line in lines if opposite[line[0]] + line[1:] not in lines}
    commits = []
    for commit, its_patch in history:
        missing -= changed_lines(its_patch)
        if not missing:
            commits.append(commit)
    return commits


def has_markers(text: str) -> bool:
    return re.search(r"^<{7} ", text, re.M) is not None and re.search(r"^>{7} ", text, re.M) is not None


def target_has_both_sides(conflicted: str, in_target: str) -> bool:
    """True if a file conflicts only because the target has the work's changes with others right beside them.

    That is what is left when someone has landed the work and resolved a conflict by keeping both sides.
    """
    conflicts = _CONFLICT.findall(conflicted)
    if not conflicts or _CONFLICT.sub(r"\1", conflicted).rstrip("\n") != in_target.rstrip("\n"):
        return False
    return all(_includes(*(side.splitlines() for side in sides)) for sides in conflicts)


def _includes(target: list[str], ancestor: list[str], work: list[str]) -> bool:
    if max(len(target), len(ancestor), len(work)) > _MOST_LINES_IN_CONFLICT:
        return False
    removed_by_work, added_by_work = _edits(ancestor, work)
    removed_by_target, added_by_target = _edits(ancestor, target)
    # A deletion, a blank line or a brace is too little to know the work by.
    if not any(character.isalnum() for line in added_by_work for character in line):
        return False
    remaining = iter(added_by_target)
    are_added_in_order = all(line in remaining for line in added_by_work)
    return are_added_in_order and removed_by_work <= removed_by_target


def _edits(before: list[str], after: list[str]) -> tuple[set[int], list[str]]:
    """Returns the numbers of the lines that were removed, and the lines that were added."""
    removed, added = set[int](), []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            removed.update(range(start, end))
            added += after[new_start:new_end]
    return removed, added
