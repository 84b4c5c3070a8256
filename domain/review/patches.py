"""Reads the diff between two trees: which files it has, and where each line of the first has gone."""

import re
from collections.abc import Iterator
from fnmatch import translate
from typing import NamedTuple

from attrs import frozen

from .comments import Place

HUNK_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)", re.M)
_FILE_START = "\ndiff --git "
# Git's mode for a side of a change that has no file, and for a submodule.
NO_FILE, SUBMODULE = "000000", "160000"

_GENERATED_NAMES = (
    "*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "*.lock.hcl",
    "npm-shrinkwrap.json", "go.sum", "go.work.sum", "Package.resolved", "pylock.toml",
    "*.min.js", "*.min.css", "*.js.map", "*.css.map", "*.pb.go", "*_pb2.py", "*_pb2.pyi", "*.generated.*",
)  # fmt: skip
_GENERATED_NAME = re.compile("|".join(map(translate, _GENERATED_NAMES)))
# A generator says so in a comment among the first few lines of the file.
_GENERATED_MARK = re.compile(
    r"@@ -\S+ \+1[, ].*\n(?:.*\n){0,4}?[+ ]\W+(?:@generated|.{0,40}[Gg]enerated.{0,200}DO NOT EDIT)"
)


class Hunk(NamedTuple):
    """Which lines of the old file a hunk replaces with which of the new. Each start counts from 1.

    A side with no lines starts at the line that follows the gap, where git names the one before it.
    """

    old_start: int
    old_count: int
    new_start: int
    new_count: int

    @classmethod
    def of(cls, header: re.Match[str]) -> "Hunk":
        old_count, new_count = int(header[2] or 1), int(header[4] or 1)
        return cls(int(header[1]) + (not old_count), old_count, int(header[3]) + (not new_count), new_count)


@frozen
class ChangedFile:
    path: str
    # This differs from `path` only for a rename.
    old_path: str
    old_mode: str
    mode: str
    old_blob: str
    blob: str
    # Its hunks, without git's lines about the file itself.
    hunks: str = ""
    is_binary: bool = False

    @property
    def looks_generated(self) -> bool:
        name = self.path.rpartition("/")[2]
        return bool(_GENERATED_NAME.match(name) or _GENERATED_MARK.match(self.hunks[:2000]))


def changed_files(output: str) -> list[ChangedFile]:
    """Reads what `git diff --raw -z --no-abbrev` prints, with `--patch` or without."""
    listing, _, patch = output.partition("\0\0")
    fields, patches = iter(listing.split("\0")), iter(patch.split(_FILE_START))
    files = []
    for record in filter(None, fields):
        old_mode, mode, old_blob, blob, status = record.removeprefix(":").split()
        old_path = next(fields)
        path = next(fields) if status.startswith("R") else old_path
        # A file that became a link, or the other way round, has one patch for each.
        parts = [_hunks_in(next(patches, "")) for _ in range(2 if status == "T" else 1)]
        hunks = "\n".join(filter(None, parts)) if SUBMODULE not in (old_mode, mode) else ""
        files.append(ChangedFile(path, old_path, old_mode, mode, old_blob, blob, hunks, None in parts))
    return files


def _hunks_in(patch: str) -> str | None:
    """Returns None for a binary file."""
    start = patch.find("\n@@ ")
    if start >= 0:
        return patch[start + 1 :]
    return None if "\nBinary files " in patch else ""


def follow(place: Place, change: ChangedFile | None) -> tuple[Place, bool]:
    """Returns where some lines are after a change, and whether any of them was rewritten or deleted.

    The change's hunks must have no context. Lines that are gone give way to what replaced them.
    """
    if change is None:
        return place, False
    if not place.line or change.mode == NO_FILE or change.is_binary:
        return Place(change.path), bool(place.line) or change.mode == NO_FILE
    hunks = list(_hunks_of(change))
    is_touched = any(
        hunk.old_count and hunk.old_start <= place.end_line and place.line < hunk.old_start + hunk.old_count
        for hunk in hunks
    )
    first, last = _lines_for(place.line, hunks)[0], _lines_for(place.end_line, hunks)[1]
    return Place(change.path, min(first, last), last), is_touched


def _hunks_of(change: ChangedFile) -> Iterator[Hunk]:
    return map(Hunk.of, HUNK_HEADER.finditer(change.hunks))


def _lines_for(line: int, hunks: list[Hunk]) -> tuple[int, int]:
    """Returns the first and the last of the new lines that stand for an old one."""
    shift = 0
    for hunk in hunks:
        if line < hunk.old_start:
            break
        if line < hunk.old_start + hunk.old_count:
            if hunk.old_count == hunk.new_count:
                break
            last = max(hunk.new_start + hunk.new_count - 1, 1)
            return min(hunk.new_start, last), last
        shift += hunk.new_count - hunk.old_count
    return line + shift, line + shift


def without_hunk(old: str, new: str, hunk: Hunk) -> str:
    """Returns the new file with one hunk's lines as the old file has them."""
    old_lines, new_lines = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    restored = old_lines[hunk.old_start - 1 :][: hunk.old_count]
    new_lines[hunk.new_start - 1 : hunk.new_start - 1 + hunk.new_count] = restored
    return "".join(new_lines)
