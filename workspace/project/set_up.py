"""Finds a repository's set-up script, and suggests a set-up command and a check where it has none."""

import hashlib
import shlex
from collections import defaultdict
from pathlib import Path

from ...domain.set_up import SETUP_SCRIPT, Script, SetUpOffer
from ..checkouts import find_checkout
from ..hooks import without_monitor
from ..runner import Git
from .checks import usual_check
from .git_config import saved_check, saved_set_up
from .package_managers import LOCK_FILES, package_managers

# With more projects than this side by side, a repository is a collection, and no task needs them all.
_MOST_SUBFOLDERS = 4


def find_script(checkout: str) -> Script | None:
    path = Path(checkout, SETUP_SCRIPT)
    return Script(str(path), hashlib.sha256(path.read_bytes()).hexdigest()) if path.is_file() else None


def find_offer(git: Git) -> SetUpOffer | None:
    """Returns the set-up and the check to suggest, but for one that the repository has or was declined."""
    checkout = find_checkout(git)
    if checkout is None:
        return None
    git = git.at(checkout.root)
    has_set_up = (git.folder / SETUP_SCRIPT).is_file() or saved_set_up(git) is not None
    steps, check = [] if has_set_up else _installs(git), usual_check(git)
    check = check if check and saved_check(git) is None else None
    if not (steps or check):
        return None
    return SetUpOffer(" && ".join(each for _, each in steps) or None, tuple(file for file, _ in steps), check)


def _installs(git: Git) -> list[tuple[str, str]]:
    """Returns each lock file with the command that installs what it lists."""
    root, tracked = git.folder, _tracked_lock_files(git)
    at_root = package_managers(root, tracked.pop("", ()))
    steps = [(manager.lock_file, manager.install) for manager in at_root.values()]
    # A manager at the root looks after its language in the folders below too.
    below = [
        (f"{folder}/{manager.lock_file}", f"(cd {shlex.quote(f'./{folder}')} && {manager.install})")
        for folder, names in tracked.items()
        for language, manager in package_managers(root / folder, names).items()
        if language not in at_root
    ]
    return steps + (below if len(below) <= _MOST_SUBFOLDERS else [])


def _tracked_lock_files(git: Git) -> dict[str, list[str]]:
    """Returns them by folder, for the root and one level down. An untracked one is not in a worktree."""
    patterns = [f":(glob){prefix}{name}" for name in LOCK_FILES for prefix in ("", "*/")]
    found = defaultdict(list)
    for path in without_monitor(git).names("ls-files", "-z", "--", *patterns):
        folder, _, name = path.rpartition("/")
        if folder.isprintable():
            found[folder].append(name)
    return found
