"""Carries out a staged update of a checkout, or takes it back.

Under git's lock on the index, old files are renamed out and new ones in. Then the branch moves, which is the
moment at which the update has happened, and last the index follows. `swap` and `roll_back` can each be run
again after a kill at any point. Neither ever replaces a file that the user has edited meanwhile.
"""

import os
import secrets
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ....domain.errors import Code, Refusal
from ....domain.review.patches import SUBMODULE
from ...durability import flush
from ...runner import Git
from .plan import (
    Change,
    InTheWay,
    Staging,
    TargetMoved,
    Update,
    differences,
    file_above,
    fingerprint,
    index_clashes,
    index_entries,
    is_folder,
)
from .staging import discard

# How long to wait for another git to let go of the index.
_PATIENCE = 5.0


def move_branch(git: Git, update: Update) -> None:
    """Moves the branch, provided that it is still where the update starts from."""
    ref = f"refs/heads/{update.branch}"
    try:
        git("update-ref", "-m", update.reason, ref, update.after, update.before)
    except Refusal:
        if git.commit(ref) != update.before:
            raise TargetMoved from None
        raise


def has_happened(git: Git, update: Update) -> bool:
    return git.contains(f"refs/heads/{update.branch}", update.after)


def swap(checkout: Git, update: Update) -> None:
    """Carries out a staged update, or what is left of it. If this raises, call `roll_back`."""
    staging = Staging(checkout, update)
    git, changes = staging.git, staging.load()
    if not has_happened(git, update):
        if changes is None or _was_undone_by_hand(staging, update, changes):
            raise TargetMoved
        _lock_index(staging, update)
        _require_unchanged(staging, update, changes)
        # Now, so that a full disk shows before any file has moved.
        _draft_index(staging, update, changes)
        _swap_files(staging, changes)
        move_branch(git, update)
        git.attempt("update-ref", "ORIG_HEAD", update.before)
        # Or the next git command would have to read all the new files, to see that they are unchanged.
        git.using(GIT_INDEX_FILE=str(_index_draft(staging, update))).attempt(
            "update-index", "-q", "--refresh"
        )
        _install_index(staging, update)
    elif changes is not None:
        _catch_index_up(staging, update, changes)
    _tidy_up(staging, update)


def roll_back(checkout: Git, update: Update) -> bool:
    """Leaves the checkout whole. Returns False if that meant finishing, as the branch had moved already."""
    if has_happened(checkout, update):
        swap(checkout, update)
        return False
    staging = Staging(checkout, update)
    if changes := staging.load():
        # The user may have removed the lock and committed. What they committed stays as it is.
        committed = differences(staging.git, update.before, "HEAD")
        _unswap_files(staging, changes, except_for=committed)
    _tidy_up(staging, update)
    return True


def _was_undone_by_hand(staging: Staging, update: Update, changes: list[Change]) -> bool:
    """True if, since a kill, the user may have taken back files that had been swapped already.

    `git clean` can delete a new one at any time. To stash or restore the others they must remove the lock,
    so while that is there, a file that differs has merely been edited.
    """
    has_lock = _holds_lock(staging, update)
    for number, change in enumerate(changes):
        is_placed = change.incoming and not os.path.lexists(staging.new / change.path)
        is_deleted = not change.incoming and os.path.lexists(staging.old / str(number))
        now = None if file_above(staging.root, change.path) else fingerprint(staging.root / change.path)
        if (is_placed or is_deleted) and now != change.incoming and (now is None or not has_lock):
            return True
    return False


def _require_unchanged(staging: Staging, update: Update, changes: list[Change]) -> None:
    git = staging.git
    if (
        git.look_up("symbolic-ref", "HEAD") != f"refs/heads/{update.branch}"
        or git.commit("HEAD") != update.before
    ):
        raise TargetMoved
    indexed, _ = index_entries(git)
    edited = [
        change.path
        for number, change in enumerate(changes)
        if indexed.get(change.path) != change.indexed or _was_edited(staging, number, change)
    ]
    edited += index_clashes({change.path: change.version for change in changes}, indexed)
    if edited:
        raise InTheWay(edited, staging.root)


def _was_edited(staging: Staging, number: int, change: Change) -> bool:
    """True if the file that is to go is no longer as it was found, wherever it is by now."""
    moved_out = fingerprint(staging.old / str(number))
    return (
        change.outgoing is not None
        and (moved_out or fingerprint(staging.root / change.path)) != change.outgoing
    )


def _swap_files(staging: Staging, changes: list[Change]) -> None:
    root = staging.root
    # Deletions first: a folder may take the place of a file, or a file that of a folder.
    for number, change in sorted(enumerate(changes), key=lambda pair: pair[1].version is not None):
        file, old, new = root / change.path, staging.old / str(number), staging.new / change.path
        if change.outgoing and not os.path.lexists(old):
            file.rename(old)
        # After the rename, when no further edit can reach it by its name.
        if _was_edited(staging, number, change):
            raise InTheWay([change.path], root)
        if change.incoming and os.path.lexists(new):
            _make_room(root, change.path)
            new.rename(file)
        elif change.version and change.version.startswith(SUBMODULE):
            file.mkdir(parents=True, exist_ok=True)
        elif change.incoming is None and not file_above(root, change.path):
            _remove_empty_folders(root, change.path)
    flush(
        {
            folder
            for change in changes
            for folder in (root / change.path).parents
            if folder.is_relative_to(root)
        }
    )


def _unswap_files(staging: Staging, changes: list[Change], except_for: Iterable[str]) -> None:
    root, left_alone = staging.root, set(except_for)
    for change in changes:
        file, new = root / change.path, staging.new / change.path
        if change.path in left_alone or file_above(root, change.path):
            continue
        was_placed = change.incoming and not os.path.lexists(new)
        if was_placed and fingerprint(file) == change.incoming:
            file.rename(new)
        if change.indexed is None:
            _remove_empty_folders(root, change.path)
        elif change.indexed.startswith(SUBMODULE) and not os.path.lexists(file):
            file.mkdir(parents=True)
    for number, change in enumerate(changes):
        old = staging.old / str(number)
        is_unedited = fingerprint(old) == change.outgoing
        if not os.path.lexists(old) or (change.path in left_alone and is_unedited):
            continue
        try:
            _make_room(root, change.path)
            old.rename(root / change.path)
        except InTheWay:
            # The user's file stays. The old one is in git, unless they had edited that too: then it goes
            # beside the other.
            if not is_unedited:
                occupied = file_above(root, change.path) or change.path
                old.rename(root / f"{occupied}.before-merge-{secrets.token_hex(4)}")


def _make_room(root: Path, path: str) -> None:
    """Makes the folders that a file needs and removes empty ones in its place, or raises `InTheWay`."""
    file = root / path
    if above := file_above(root, path):
        raise InTheWay([above], root)
    if is_folder(file):
        for folder, _, _ in os.walk(file, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()
    if os.path.lexists(file):
        raise InTheWay([path], root)
    file.parent.mkdir(parents=True, exist_ok=True)


def _remove_empty_folders(root: Path, path: str) -> None:
    """Removes the folders that a path's going has left empty, as git does."""
    for folder in (Path(path), *Path(path).parents[:-1]):
        with suppress(OSError):
            (root / folder).rmdir()


def _index_draft(staging: Staging, update: Update) -> Path:
    return staging.index.with_name(f"index.agent-board-{update.id}")


def _draft_index(staging: Staging, update: Update, changes: list[Change]) -> None:
    """Writes what the index is to become beside it. Whatever else the user has staged stays staged."""
    draft = _index_draft(staging, update)
    _remove_draft(draft)
    if staging.index.exists():
        shutil.copy2(staging.index, draft)
    git = staging.git.using(GIT_INDEX_FILE=str(draft))
    absent = f"0 {'0' * len(update.after)}"
    deletions_first = sorted(changes, key=lambda change: change.version is not None)
    entries = "".join(f"{change.version or absent}\t{change.path}\0" for change in deletions_first)
    git("update-index", "-z", "--index-info", stdin=entries)
    if skipped := [change.path for change in changes if change.version and change.skip_worktree]:
        git("update-index", "--skip-worktree", "-z", "--stdin", stdin="\0".join(skipped))


def _install_index(staging: Staging, update: Update) -> None:
    draft = _index_draft(staging, update)
    flush([draft])
    draft.replace(staging.index)
    flush([staging.index.parent])


def _catch_index_up(staging: Staging, update: Update, changes: list[Change]) -> None:
    """Updates the entries that an interrupted swap had not, unless the user has changed them since."""
    _lock_index(staging, update)
    indexed, _ = index_entries(staging.git)
    committed = differences(staging.git, update.after, "HEAD")
    behind = [
        each for each in changes if indexed.get(each.path) == each.indexed and each.path not in committed
    ]
    _draft_index(staging, update, behind)
    _install_index(staging, update)


def _lock_file(staging: Staging) -> Path:
    return staging.index.with_name(f"{staging.index.name}.lock")


def _lock_text(update: Update) -> bytes:
    return f"agent-board is merging ({update.id}). Run `agent-board list` to have it finish.\n".encode()


def _holds_lock(staging: Staging, update: Update) -> bool:
    with suppress(FileNotFoundError), _lock_file(staging).open("rb") as lock:
        return lock.read(200) == _lock_text(update)
    return False


def _lock_index(staging: Staging, update: Update) -> None:
    """Takes git's own lock. It outlasts a kill, so that nobody commits a checkout that is half swapped."""
    deadline = time.monotonic() + _PATIENCE
    while not _holds_lock(staging, update):
        try:
            with _lock_file(staging).open("xb") as lock:
                lock.write(_lock_text(update))
        except FileExistsError:
            staging.git.leash.check()
            if time.monotonic() > deadline:
                raise Refusal(
                    f"Nothing was merged: another git is using {staging.root}. Let it finish, or remove "
                    f"{_lock_file(staging)} if it crashed; then merge again.",
                    Code.IN_USE,
                ) from None
            time.sleep(0.02)
        except OSError:
            # The disk had room for the file, but not for the text that says whose it is.
            if _lock_file(staging).exists() and not _lock_file(staging).stat().st_size:
                _lock_file(staging).unlink()
            raise


def _remove_draft(draft: Path) -> None:
    for file in (draft, draft.with_name(f"{draft.name}.lock")):
        file.unlink(missing_ok=True)


def _tidy_up(staging: Staging, update: Update) -> None:
    staging.forget_plan()
    _remove_draft(_index_draft(staging, update))
    if _holds_lock(staging, update):
        _lock_file(staging).unlink()
    discard(staging)
