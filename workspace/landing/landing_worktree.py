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

from ...domain.review.patches import SUBMODULE
from ...domain.worktree import Worktree
from .. import furnishings
from ..files import delete_folder
from ..formats import ignore_pattern
from ..hooks import without_hooks
from ..making import filters, registering
from ..making.inherited_config import inherit_config_afresh, way_of_writing
from ..making.mending import git_folder_of, is_registered, source_of
from ..making.seeding import write_left_out
from ..making.worktrees import bring_untracked_attributes
from ..own_git.folder import OwnGit
from ..runner import Git
from ..submodules import checked_out_submodules

# When a file of one of these names changes, the project's dependencies may have.
_MANIFESTS = (
    "*.lock", "*.lockb", "*-lock.json", "*-lock.yaml", "*.lockfile", "package.json", "pyproject.toml",
    "requirements*.txt", "setup.py", "setup.cfg", "Pipfile", "environment.y*ml", "Gemfile", "go.mod",
    "go.sum", "Cargo.toml", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts", ".worktreeinclude",
)  # fmt: skip
# This file, in the worktree's git folder, has the `way_of_writing` that its files were written in.
_WRITTEN_AS = "agent-board-written-as"


@frozen
class _SetUpRecord:
    # Stands for everything that the set-up depended on.
    inputs: str
    # The files that were copied in from the user's checkout.
    copied: list[str]
    # What the set-up made that git does not ignore, and would otherwise clean away.
    untracked: list[str]
    # The tracked files that the set-up changed, and how. Each move to another commit undoes that.
    edited: list[str]
    patch: str


def planned(path: Path, source: str) -> Worktree:
    """Returns a repository's landing worktree, to be furnished from the checkout `source`."""
    return Worktree(str(path), branch="", base=None, source=source, target=None, status="ready")


def register(git: Git, worktree: Worktree, commit: str) -> None:
    """Makes git's record and an empty folder, unless both are there."""
    if is_registered(worktree):
        return
    for folder in (Path(worktree.path), OwnGit.beside(worktree.path).home):
        delete_folder(folder)
    registering.register(git, Path(worktree.path), git("rev-parse", commit), None)


def move_to(git: Git, worktree: Worktree, commit: str, target: str | None) -> None:
    """Gives it a commit's files. Of all other files, only ignored ones and those of its set-up stay.

    Where the user's checkout is sparse, so is this, but it has all that the commit changes on `target`.
    """
    tree, own_folder = without_hooks(git.at(worktree.path)), git_folder_of(worktree)
    source = source_of(git, worktree)
    # Only a check that was killed can have left these.
    for lock in own_folder.glob("*.lock"):
        lock.unlink()
    _follow_users_git(git, worktree)
    before = {path: _cache_key(tree.folder / path) for path in _differing(tree, commit)}
    # A check may have switched to a branch, which the reset would move.
    own = OwnGit.beside(worktree.path)
    registering.put_on(own, commit, None)
    # No branch has the commit yet, and this keeps it from the user's `git gc`.
    registering.in_record(git, own)("update-ref", "--no-deref", "HEAD", commit)
    attributes = bring_untracked_attributes(tree, source)
    filters.write_files(tree, "reset", "--quiet", "--hard", "--no-recurse-submodules")
    furnishings.record_paths(tree, attributes)
    if (own_folder / "info/sparse-checkout").exists():
        write_left_out(tree, _differing(tree, git("rev-parse", f"refs/heads/{target}")))
    _reset_submodules(tree)
    record = _load(worktree)
    kept = [f"--exclude={ignore_pattern(path)}" for path in record.untracked] if record else []
    tree("clean", "--quiet", "-ffd", *kept)
    for path, key in before.items():
        if key and _cache_key(tree.folder / path) == key:
            time.sleep(max(0, min(1, key[1] + 1.02 - time.time())))
            os.utime(tree.folder / path, follow_symlinks=False)


def wipe(git: Git, worktree: Worktree) -> None:
    """Removes all that git does not track, so that it is like a new worktree."""
    forget_set_up(git, worktree)
    git.at(worktree.path)("clean", "--quiet", "-ffdx")


def reuse_set_up(git: Git, worktree: Worktree, plan: str) -> bool:
    """Reapplies the last set-up. Returns False if its plan or anything that it depended on has changed."""
    record, tree = _load(worktree), without_hooks(git.at(worktree.path))
    if record is None or record.inputs != _inputs(git, worktree, plan, record.copied, record.edited):
        return False
    # If a filter still fails, furnishing it again is what says so.
    if filters.filter_again(tree):
        return False
    return not record.patch or tree.attempt("apply", "--whitespace=nowarn", stdin=f"{record.patch}\n")[0] == 0


def note_set_up(git: Git, worktree: Worktree, plan: str) -> None:
    tree = git.at(worktree.path)
    untracked = tree.names("ls-files", "-z", "--others", "--exclude-standard", "--directory")
    copied = list(worktree.copied)
    edited = tree.names("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=all")
    patch = tree("diff-files", "--patch", "--binary", "--ignore-submodules=all") if edited else ""
    record = _SetUpRecord(_inputs(git, worktree, plan, copied, edited), copied, untracked, edited, patch)
    draft = _record_file(worktree).with_suffix(".draft")
    draft.write_text(json.dumps(asdict(record)))
    draft.replace(_record_file(worktree))


def forget_set_up(git: Git, worktree: Worktree) -> bool:
    """Has the worktree count as not set up until `note_set_up`. Returns whether it had been."""
    record = _load(worktree)
    _record_file(worktree).unlink(missing_ok=True)
    if record and record.copied:
        # Furnishing replaces no file, and the user may have changed these.
        copies = (f":(literal){path}" for path in record.copied)
        git.at(worktree.path)("clean", "--quiet", "-fx", "--", *copies)
    return record is not None


def _follow_users_git(git: Git, worktree: Worktree) -> None:
    """Empties the worktree and gives it the user's settings, if it is new or their filters have changed."""
    tree, source = without_hooks(git.at(worktree.path)), source_of(git, worktree)
    note, wanted = git_folder_of(worktree) / _WRITTEN_AS, way_of_writing(source)
    if note.exists() and note.read_text() == wanted:
        return
    furnishings.forget_all(tree)
    inherit_config_afresh(tree, source)
    tree("read-tree", "--empty")
    wipe(git, worktree)
    note.write_text(wanted)


def _reset_submodules(tree: Git) -> None:
    """Undoes what a check did to their tracked files. One that is to move does so in the next set-up."""
    for _, inner in checked_out_submodules(tree):
        inner.attempt("reset", "--quiet", "--hard", "--no-recurse-submodules")
        _reset_submodules(inner)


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


def _inputs(git: Git, worktree: Worktree, plan: str, copied: list[str], edited: list[str]) -> str:
    facts = [plan]
    for entry in git.at(worktree.path).names("ls-files", "-z", "--stage"):
        path = PurePath(entry.split("\t", 1)[1])
        if entry.startswith(SUBMODULE) or str(path) in edited or any(map(path.match, _MANIFESTS)):
            facts.append(entry)
    originals = (Path(worktree.source, path) for path in copied)
    facts += [str(os.path.lexists(file) and file.lstat().st_mtime_ns) for file in originals]
    return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()


def _record_file(worktree: Worktree) -> Path:
    return git_folder_of(worktree) / "agent-board-set-up.json"


def _load(worktree: Worktree) -> _SetUpRecord | None:
    try:
        return _SetUpRecord(**json.loads(_record_file(worktree).read_text()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
