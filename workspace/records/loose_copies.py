"""Copies, for the length of a run, the files in the user's checkout that no recorded commit can hold.

Those are ignored files, edits that git was told not to look at, and uncommitted files in submodules. A copy
outlasts the run only if its original has changed. Of ignored folders and large files, only the name is kept.
"""

import filecmp
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..checkouts import uncommitted
from ..files import delete_folder, replace_file
from ..runner import Git
from ..submodules import checked_out_submodules
from ..unseen_files import hidden_edits, ignored_paths, is_made_by_tools

_LARGEST_FILE, _MOST_FILES = 1 << 20, 1000


def take(checkout: Git, into: Path) -> None:
    # Git lists a folder here only if it is a repository of its own.
    untracked = checkout.names("ls-files", "-z", "--others", "--exclude-standard")
    repositories = [path[:-1] for path in untracked if path.endswith("/")]
    edited = [*hidden_edits(checkout), *_in_submodules(checkout)]
    ignored = [path for path in ignored_paths(checkout) if not is_made_by_tools(checkout.folder / path)]
    paths = [*edited, *repositories, *ignored]
    if not paths or _listing(into).exists():
        return
    for path in paths[:_MOST_FILES]:
        with suppress(OSError):
            if (file := checkout.folder / path).is_file() and file.stat().st_size <= _LARGEST_FILE:
                (into / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, into / path)
    there = [path for path in paths if os.path.lexists(checkout.folder / path)]
    replace_file(_listing(into), json.dumps({path: path in edited for path in there}))


def settle(checkout: Path, copies: Path) -> tuple[list[str], list[str]]:
    """Drops the copies that are not needed. Returns the lost paths that have a copy, and those with none.

    An ignored file counts as lost only if it has gone, as logs and databases change all the time.
    """
    if not _listing(copies).exists():
        return [], []
    lost, is_needed = [], False
    for path, is_edit in json.loads(_listing(copies).read_bytes()).items():
        file, copy = checkout / path, copies / path
        if copy.is_file() and file.is_file() and filecmp.cmp(file, copy, shallow=False):
            copy.unlink()
        is_needed |= copy.is_file()
        if not os.path.lexists(file) or (is_edit and copy.is_file()):
            lost.append(path)
    if not is_needed:
        delete_folder(copies)
    _listing(copies).unlink()
    saved = {path for path in lost if (copies / path).is_file()}
    return sorted(saved), sorted(set(lost) - saved)


def _listing(copies: Path) -> Path:
    return copies.with_suffix(".json")


def _in_submodules(checkout: Git) -> list[str]:
    found = []
    for folder, inner in checked_out_submodules(checkout):
        found += [
            f"{folder}/{path}" for path in (*uncommitted(inner, submodules=False), *_in_submodules(inner))
        ]
    return found
