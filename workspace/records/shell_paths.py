"""Tells whether a shell command names a folder, however it spells the path. Nothing is run."""

import glob
import os
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\.|[^\s;&|()<>=`"'])+""")
_MOST_WORDS, _MOST_FOLDERS = 2000, 20


def names_folder(command: str, folder: str, cwd: str, variables: Mapping[str, str]) -> bool:
    """True if a word of the command leads into `folder`, from `cwd` or from a folder that it has gone to."""
    expanded = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], ""), command)
    expanded = re.sub(r"(?<![\w/])~(?![\w+-])", lambda _: variables.get("HOME", "~"), expanded)
    if re.search(rf"{re.escape(folder)}(?![\w.-])", _unquoted(expanded)):
        return True
    wanted, starts, is_entered = Path(folder).resolve(), [Path(cwd)], False
    for word in map(_unquoted, _WORD.findall(expanded.replace("\0", " "))[:_MOST_WORDS]):
        patterns = {os.path.join(glob.escape(str(start)), word) for start in starts}  # noqa: PTH118
        found = [Path(os.path.realpath(each)) for pattern in patterns for each in _matches(pattern)]
        if any(path.is_relative_to(wanted) and not path.is_relative_to(cwd) for path in found):
            return True
        starts = [*starts, *(found if is_entered else ())][-_MOST_FOLDERS:]
        is_entered = word in ("cd", "pushd", "-C")
    return False


def _matches(pattern: str) -> list[str]:
    """Returns the first paths that fit. With none, it may name a file that is yet to be made."""
    if pattern.count("*") > 3:
        return []
    return list(islice(glob.iglob(pattern), _MOST_FOLDERS)) or [pattern]  # noqa: PTH207


def _unquoted(text: str) -> str:
    return re.sub(r"""['"\\]""", "", text)
