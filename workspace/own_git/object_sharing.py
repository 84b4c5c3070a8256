"""Gives one git folder the objects of another, by hard links.

Git never changes the file of an object, so both sides can have the same one, and each can delete its own.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..files import link_or_copy

# The finished files of loose objects, packs and Git LFS objects. Temporary ones have other names.
_FINISHED = re.compile(r"[0-9a-f]{38,64}|pack-[0-9a-f]+\.(pack|rev|promisor|idx)")
LARGE_FILES = "lfs/objects"


def share_objects(
    source: Path, destination: Path, stores: tuple[str, ...] = ("objects", LARGE_FILES)
) -> None:
    """Links what the git folder `destination` lacks of these `stores` of the git folder `source`."""
    for store in stores:
        # Packs come last, so that an object which git packs meanwhile is found in one place or the other.
        for folder, folders, files in os.walk(source / store):
            folders.sort()
            if finished := set(filter(_FINISHED.fullmatch, files)):
                _link_missing(finished, Path(folder), destination / Path(folder).relative_to(source))


def _link_missing(names: set[str], source: Path, destination: Path) -> None:
    with suppress(FileNotFoundError):
        names -= {file.name for file in destination.iterdir()}
    # Git takes a pack to be there once its index is.
    for name in sorted(names, key=lambda name: name.endswith(".idx")):
        # A `git gc` may have just packed it.
        with suppress(FileNotFoundError):
            link_or_copy(source / name, destination / name)
