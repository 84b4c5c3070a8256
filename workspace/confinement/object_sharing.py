"""Gives a repository the objects that a confined worktree has made, by hard links.

Git never changes the file of an object, so both sides can have the same one, and each can delete its own.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

# The finished files of loose objects, packs and Git LFS objects. Temporary ones have other names.
_FINISHED = re.compile(r"[0-9a-f]{38,64}|pack-[0-9a-f]+\.(pack|rev|promisor|idx)")


def share_objects(own: Path, repository: Path) -> None:
    """Links the objects of the git folder `own` that the git folder `repository` lacks."""
    for store in ("objects", "lfs/objects"):
        for folder, _, files in os.walk(own / store):
            if finished := set(filter(_FINISHED.fullmatch, files)):
                _link_missing(finished, Path(folder), repository / Path(folder).relative_to(own))


def _link_missing(names: set[str], source: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    missing = names - {file.name for file in destination.iterdir()}
    # Git takes a pack to be there once its index is.
    for name in sorted(missing, key=lambda name: name.endswith(".idx")):
        # A `git gc` inside may have just packed it, or git outside written the same object.
        with suppress(FileNotFoundError, FileExistsError):
            _link_or_copy(source / name, destination / name)


def _link_or_copy(source: Path, destination: Path) -> None:
    try:
        destination.hardlink_to(source)
    except (FileNotFoundError, FileExistsError):
        raise
    except OSError:
        # The repository keeps its objects on another disk, or on one without hard links.
        draft = destination.with_name(f"tmp_obj_{os.urandom(6).hex()}")
        shutil.copy2(source, draft)
        draft.replace(destination)
