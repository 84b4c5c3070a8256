"""Finds a repository's set-up script, and suggests a set-up command where it has neither."""

import hashlib
import shlex
from collections import defaultdict
from pathlib import Path

from ...domain.set_up import SETUP_SCRIPT, Script, SetUpOffer
from ..checkouts import find_checkout
from ..hooks import without_monitor
from ..runner import Git
from .git_config import saved_set_up
from .package_managers import LOCK_FILES, package_managers

# With more projects than this side by side, a repository is a collection, and no task needs them all.
_MOST_SUBFOLDERS = 4


def find_script(checkout: str) -> Script | None:
    path = Path(checkout, SETUP_SCRIPT)
    return Script(str(path), hashlib.sha256(path.read_bytes()).hexdigest()) if path.is_file() else None


def find_offer(git: Git) -> SetUpOffer | None:
    """Returns the set-up that the lock files imply, if the repository has none and none was declined."""
    checkout = find_checkout(git)
    if checkout is None or Path(checkout.root, SETUP_SCRIPT).is_file() or saved_set_up(git) is not None:
        return None
    root, tracked = Path(checkout.root), _tracked_lock_files(git.at(checkout.root))
    at_root = package_managers(root, tracked.pop("", ()))
    steps = [(manager.lock_file, manager.install) for manager in at_root.values()]
    # A manager at the root looks after its language in the folders below too.
    below = [
        (f"{folder}/{manager.lock_file}", f"(cd {shlex.quote(f'./{folder}')} && {manager.install})")
        for folder, names in tracked.items()
        for language, manager in package_managers(root / folder, names).items()
        if language not in at_root
    ]
    steps += below if len(below) <= _MOST_SUBFOLDERS else []
    if not steps:
        return None
    return SetUpOffer(" && ".join(command for _, command in steps), tuple(file for file, _ in steps))


def _tracked_lock_files(git: Git) -> dict[str, list[str]]:
    """Returns them by folder, for the root and one level down. An untracked one is not in a worktree."""
    patterns = [f":(glob){prefix}{name}" for name in LOCK_FILES for prefix in ("", "*/")]
    found = defaultdict(list)
    for path in without_monitor(git).names("ls-files", "-z", "--", *patterns):
        folder, _, name = path.rpartition("/")
        if folder.isprintable():
            found[folder].append(name)
    return found
