"""Prepares an update of a checkout without touching it: finds what is in the way, and writes new files."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from ....domain.errors import Code, Refusal
from ....domain.review.patches import SUBMODULE
from ....domain.worktree import Seed
from ...files import delete_folder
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

# Each path's version before and after the update.
_Differences = Mapping[str, tuple[str | None, str | None]]


def stage(checkout: Git, update: Update, seeds: Collection[Seed]) -> None:
    """Writes the new files and the plan, or raises `InTheWay` rather than overwrite uncommitted work.

    The exception is uncommitted work that a session started from, its seed. That is in the merge, so it
    gives way if it has not changed since.
    """
    staging = Staging(checkout, update)
    git, root = staging.git, staging.root
    discard(staging)
    _refuse_unfinished_command(git)
    changed = differences(git, update.before, update.after)
    indexed, skipped = index_entries(git)
    # Before the files are read, so that an edit made meanwhile shows when they are swapped.
    found = _fingerprints(root, changed)
    on_disk = _versions_on_disk(git, [path for path in changed if found[path]], indexed)
    blocked = _edited(git, changed, indexed, on_disk, seeds) | _untracked_in_the_way(root, changed)
    blocked |= index_clashes({path: new for path, (_, new) in changed.items()}, indexed)
    if git.commit("HEAD") != update.before:
        raise TargetMoved
    if blocked:
        raise InTheWay(blocked, root)
    stale = {path for path, (_, new) in changed.items() if on_disk.get(path) != new}
    wanted = [path for path in stale if _is_file(changed[path][1])]
    _write_files(staging, update, wanted, changed)
    changes = []
    for path, (_, new) in changed.items():
        incoming = fingerprint(staging.new / path) if path in stale and _is_file(new) else None
        outgoing = found[path] if path in stale else None
        # A sparse checkout leaves files out.
        is_left_out = path in stale and _is_file(new) and incoming is None
        changes.append(
            Change(path, new, indexed.get(path), outgoing, incoming, is_left_out or path in skipped)
        )
    staging.save(changes)


def discard(staging: Staging) -> None:
    staging.forget_plan()
    delete_folder(staging.folder)


def _is_file(version: str | None) -> bool:
    return version is not None and not version.startswith(SUBMODULE)


def _refuse_unfinished_command(git: Git) -> None:
    own_folder = Path(git("rev-parse", "--absolute-git-dir"))
    for mark, command in (
        ("MERGE_HEAD", "merge"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
    ):
        if (own_folder / mark).exists():
            raise Refusal(
                f"Nothing was merged: a {command} is under way in {git.folder}. "
                "Finish that, then merge again.",
                Code.WRONG_STATE,
            )


def _fingerprints(root: Path, changed: _Differences) -> dict[str, str | None]:
    found = {path: None if file_above(root, path) else fingerprint(root / path) for path in changed}
    # Where the file system ignores case, a file that is renamed to another case seems to be there already.
    deleted = {path.casefold(): path for path, (_, new) in changed.items() if new is None and found[path]}
    for path, (old, _) in changed.items():
        twin = deleted.get(path.casefold())
        if (
            old is None
            and twin
            and found[path]
            and os.path.samestat((root / path).lstat(), (root / twin).lstat())
        ):
            found[path] = None
    return found


def _versions_on_disk(git: Git, paths: Collection[str], indexed: Collection[str]) -> dict[str, str]:
    """Returns the version that each of these files would have if it were staged now."""
    if not paths:
        return {}
    with git.scratch_index() as scratch:
        tracked = "\0".join(path for path in paths if path in indexed)
        for unmark in ("--no-assume-unchanged", "--no-skip-worktree"):
            scratch("update-index", unmark, "-z", "--stdin", stdin=tracked)
        scratch("update-index", "--add", "--replace", "--info-only", "-z", "--stdin", stdin="\0".join(paths))
        versions, _ = index_entries(scratch)
    return {path: versions[path] for path in paths}


def _edited(
    git: Git,
    changed: _Differences,
    indexed: Mapping[str, str],
    on_disk: Mapping[str, str],
    seeds: Collection[Seed],
) -> set[str]:
    """Returns the paths whose file or index entry is neither the old version, the new one, nor a seed's."""
    # Nothing refers to a seed's tree, so in time git discards it.
    seeded = [
        differences(git, seed.head, seed.tree)
        for seed in seeds
        if git.look_up("cat-file", "-e", seed.tree) is not None
    ]
    edited = set()
    for path, (old, new) in changed.items():
        harmless = {old, new, *(each[path][1] for each in seeded if path in each)}
        # As for git, a file that is simply missing is in nobody's way.
        if indexed.get(path) not in harmless or (path in on_disk and on_disk[path] not in harmless):
            edited.add(path)
    return edited


def _untracked_in_the_way(root: Path, changed: _Differences) -> set[str]:
    """Returns the files that stand where the update needs a folder, or in a folder where it needs a file."""
    deleted = {path for path, (_, new) in changed.items() if new is None}
    in_the_way = set()
    for path, (_, new) in changed.items():
        if new and (above := file_above(root, path)):
            in_the_way.add(above)
        elif _is_file(new) and is_folder(root / path):
            for parent, folders, files in os.walk(root / path):
                inside = (Path(parent, name) for name in (*folders, *files))
                in_the_way.update(str(each.relative_to(root)) for each in inside if not is_folder(each))
    return in_the_way - deleted


def _write_files(staging: Staging, update: Update, paths: Collection[str], changed: _Differences) -> None:
    """Has git write the new versions into the staging folder, through the user's filters."""
    for folder in (staging.new, staging.old):
        folder.mkdir(parents=True)
    scratch = staging.git.using("core.splitIndex=false", GIT_INDEX_FILE=str(staging.folder / "scratch-index"))
    is_sparse = staging.git.look_up("config", "--type=bool", "core.sparseCheckout") == "true"
    if is_sparse or any(Path(path).name == ".gitattributes" for path in changed):
        # Only this way heeds sparse patterns and the new attributes. It is not the usual one, as filters then
        # run in the staging folder, where a filter that is a script in the repository is not found.
        scratch("read-tree", update.before)
        in_staging = scratch.using(GIT_WORK_TREE=str(staging.new))
        in_staging("read-tree", "-m", "-u", "--no-recurse-submodules", update.before, update.after)
    else:
        scratch("read-tree", update.after)
        scratch("checkout-index", f"--prefix={staging.new}/", "-z", "--stdin", stdin="\0".join(paths))
