"""The worktree in which a repository's landings are checked. It is kept, so that builds stay warm.

It is on no branch and never holds anybody's work, so whatever a check leaves in it may be overwritten.
In each function, `git` is at the repository's main checkout.
"""

import hashlib
import json
import os
import time
from pathlib import Path, PurePath

from attrs import asdict, frozen

from ..domain.worktree import Worktree, landing_folder_name
from .confinement.own_git import give_own_git
from .removal import delete_folder
from .runner import Git
from .worktrees import git_folder_of, is_intact

# When a file of one of these names changes, the project's dependencies may have.
_MANIFESTS = (
    "*.lock", "*.lockb", "*-lock.json", "*-lock.yaml", "*.lockfile", "package.json", "pyproject.toml",
    "requirements*.txt", "setup.py", "setup.cfg", "Pipfile", "environment.y*ml", "Gemfile", "go.mod",
    "go.sum", "Cargo.toml", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts", ".worktreeinclude",
)  # fmt: skip
_SUBMODULE = "160000"


@frozen
class _SetUpRecord:
    # Stands for everything that the set-up depended on.
    inputs: str
    # The files that were copied in from the user's checkout.
    copied: list[str]
    # What the set-up made that git does not ignore, and would otherwise clean away.
    untracked: list[str]


def planned(trees: Path, project: str, source: str, *, is_confined: bool) -> Worktree:
    """Returns a repository's landing worktree, to be furnished from the checkout `source`."""
    path = trees / landing_folder_name(project, is_confined=is_confined)
    return Worktree(str(path), branch="", base=None, source=source, target=None, status="ready")


def register(git: Git, worktree: Worktree, commit: str) -> None:
    """Makes git's record and an empty folder, unless both are there."""
    if is_intact(worktree):
        return
    delete_folder(Path(worktree.path))
    Path(worktree.path).parent.mkdir(0o700, exist_ok=True)
    git(
        "worktree", "add", "--quiet", "--force", "--force", "--no-checkout", "--detach", worktree.path, commit
    )


def confine(git: Git, worktree: Worktree) -> None:
    """Gives it a git folder of its own, unless it has one. From then on git is confined in it."""
    folder = Path(worktree.path)
    # Such a folder hands one branch over to the repository. This one is never made, so nothing is.
    give_own_git(folder, f"board/{folder.name}", git.variables)


def move_to(git: Git, worktree: Worktree, commit: str) -> None:
    """Gives it a commit's files. Of all other files, only ignored ones and those of its set-up stay."""
    tree, own_folder = git.at(worktree.path), git_folder_of(worktree)
    # Only a check that was killed can have left these.
    for lock in own_folder.glob("*.lock"):
        lock.unlink()
    before = {path: _cache_key(tree.folder / path) for path in _differing(tree, commit)}
    # A check may have switched to a branch, which the reset would move.
    tree("update-ref", "--no-deref", "HEAD", commit)
    tree("reset", "--quiet", "--hard", "--no-recurse-submodules")
    record = _load(worktree)
    kept = [f"--exclude=/{_escaped(path)}" for path in record.untracked] if record else []
    tree("clean", "--quiet", "-ffd", *kept)
    for path, key in before.items():
        if key and _cache_key(tree.folder / path) == key:
            time.sleep(max(0, min(1, key[1] + 1.02 - time.time())))
            os.utime(tree.folder / path, follow_symlinks=False)


def wipe(git: Git, worktree: Worktree) -> None:
    """Removes all that git does not track, so that it is like a new worktree."""
    forget_set_up(worktree)
    git.at(worktree.path)("clean", "--quiet", "-ffdx")


def is_set_up(git: Git, worktree: Worktree, plan: str) -> bool:
    """True if it was set up by this plan, and nothing that its dependencies come from has changed since."""
    record = _load(worktree)
    return record is not None and record.inputs == _inputs(git, worktree, plan, record.copied)


def note_set_up(git: Git, worktree: Worktree, plan: str) -> None:
    untracked = git.at(worktree.path).names("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    copied = list(worktree.copied)
    record = _SetUpRecord(_inputs(git, worktree, plan, copied), copied, untracked)
    draft = _record_file(worktree).with_suffix(".draft")
    draft.write_text(json.dumps(asdict(record)))
    draft.replace(_record_file(worktree))


def forget_set_up(worktree: Worktree) -> bool:
    """Returns whether it had been set up. Until `note_set_up`, it counts as not."""
    was_set_up = _record_file(worktree).exists()
    _record_file(worktree).unlink(missing_ok=True)
    return was_set_up


def _differing(tree: Git, commit: str) -> list[str]:
    return tree.names("diff-index", "-z", "--name-only", "--cached", "--no-renames", commit, "--")


def _cache_key(file: Path) -> tuple[int, int] | None:
    """Returns all that Python and other tools know a source by: its size, and its time in whole seconds.

    If two versions of a file agree in both, a check would run the one that was compiled first.
    """
    if not os.path.lexists(file):
        return None
    status = file.lstat()
    return status.st_size, int(status.st_mtime)


def _inputs(git: Git, worktree: Worktree, plan: str, copied: list[str]) -> str:
    facts = [plan]
    for entry in git.at(worktree.path).names("ls-files", "-z", "--stage"):
        path = PurePath(entry.split("\t", 1)[1])
        if entry.startswith(_SUBMODULE) or any(map(path.match, _MANIFESTS)):
            facts.append(entry)
    originals = (Path(worktree.source, path) for path in copied)
    facts += [str(os.path.lexists(file) and file.lstat().st_mtime_ns) for file in originals]
    return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()


def _escaped(path: str) -> str:
    """Returns a gitignore pattern that matches only this path."""
    return "".join(f"\\{character}" if character in "\\*?[ " else character for character in path)


def _record_file(worktree: Worktree) -> Path:
    return git_folder_of(worktree) / "agent-board-set-up.json"


def _load(worktree: Worktree) -> _SetUpRecord | None:
    try:
        return _SetUpRecord(**json.loads(_record_file(worktree).read_text()))
    except (FileNotFoundError, ValueError):
        return None
