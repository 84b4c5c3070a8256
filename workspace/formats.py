"""Reads and writes the small formats of git's that more than one part of the workspace meets."""

import re

# In `git status --porcelain=v2`, by the first letter of a changed, unmerged or untracked entry.
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


def path_in_status(entry: str) -> str:
    """Returns the path in an entry of `git status --porcelain=v2 -z --no-renames` that is no header."""
    return entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])[-1]


def ignore_pattern(path: str) -> str:
    """Returns a gitignore pattern that matches only this path from the root of a checkout."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path)
