"""Keeps git from running a stranger's files, as the user's hooks and drivers often name scripts of the
checkout.
"""

import os
import re
from collections.abc import Collection

from ..own_config import add_settings, read_settings
from ..runner import Git

NOTE = (
    "Its files are a stranger's, so it has none of your set-up, check, hooks, filters or ignored files, and "
    "Pi loads nothing from it. `run --trust` is for when you have read them."
)
# The remote of a stranger's pull request has this name, followed by the number.
REMOTE_PREFIX = "pull-"
# For each kind of setting that names a program, a value that runs none of the user's.
_HARMLESS = {
    r"filter\..*\.(clean|smudge|process)": "",
    r"filter\..*\.required|hook\..*\.enabled": "false",
    r"diff\..*\.textconv": "cat",
    r"merge\..*\.driver": "git merge-file %A %O %B",
}


def disarm(tree: Git, source: Git) -> None:
    """Settles the config of a new worktree, before any file is checked out."""
    settings = {"core.hooksPath": os.devnull, "core.fsmonitor": "false"}
    for key in {*read_settings(source), *read_settings(tree)}:
        key = re.sub(r"^(hook\..*)\.command$", r"\1.enabled", key)
        for pattern, value in _HARMLESS.items():
            if re.fullmatch(pattern, key):
                settings[key] = value
    add_settings(tree, list(settings.items()))


def is_free_of_strangers(git: Git, paths: Collection[str]) -> bool:
    """False if a pull request that has been fetched from a stranger changes one of these files."""
    theirs = (f"--remotes={REMOTE_PREFIX}*", "--not", f"--exclude={REMOTE_PREFIX}*", "--remotes")
    return not git(
        "rev-list", "-1", "--full-history", *theirs, "--", *(f":(literal){each}" for each in paths)
    )
