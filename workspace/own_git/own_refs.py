"""Reads and writes the refs in a worktree's own git folder.

The board makes that folder, always with its refs in files, however the user's repository keeps its own. So
no git need be started here, and a copy of fifty thousand refs is one file.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ..files import replace_file
from .users_side import STASH, SYMBOLIC

# Git holds its lock for a moment only, so one that is this many seconds old was left by a kill.
_STALE_SECONDS = 5.0


class OwnRefs:
    """The value of a ref is a commit, or `SYMBOLIC` and the name of another."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._packed = folder / "packed-refs"

    def value_of(self, name: str) -> str | None:
        return self.loose(name) or self.packed().get(name)

    def loose(self, name: str) -> str | None:
        """Returns the value of a ref that has a file of its own, which outranks a packed one."""
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return os.fsdecode((self._folder / name).read_bytes()).strip() or None
        return None

    def packed(self) -> dict[str, str]:
        with suppress(FileNotFoundError):
            lines = os.fsdecode(self._packed.read_bytes()).split("\n")
            entries = (line.partition(" ") for line in lines if line and line[0] not in "#^")
            return {name: commit for commit, _, name in entries}
        return {}

    def all_loose(self) -> dict[str, str]:
        files = (Path(parent, name) for parent, _, names in os.walk(self._folder / "refs") for name in names)
        names = (str(file.relative_to(self._folder)) for file in files if file.suffix != ".lock")
        return {name: value for name in names if "/." not in name and (value := self.loose(name))}

    def stash(self) -> list[str]:
        """Returns the commit of each entry."""
        with suppress(FileNotFoundError):
            lines = (self._folder / "logs" / STASH).read_bytes().splitlines()
            return [line.split()[1].decode() for line in lines]
        return []

    def set(self, name: str, value: str) -> None:
        replace_file(self._folder / name, f"{value}\n")

    def change(self, packed: Mapping[str, str], changes: Mapping[str, str | None]) -> None:
        """Sets or deletes many refs. Call it while `locked`, with the `packed` refs as read since."""
        values = (dict(packed) | dict(changes)).items()
        lines = (f"{value} {name}\n" for name, value in sorted(values) if value and SYMBOLIC not in value)
        replace_file(self._packed, "".join(lines))
        for name, value in changes.items():
            # One of the session's own may be in the way, as `a` is of `a/b`.
            with suppress(OSError):
                if value and SYMBOLIC in value:
                    self.set(name, value)
                else:
                    (self._folder / name).unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds git's own lock on the packed refs."""
        lock = self._packed.with_suffix(".lock")
        patience = time.monotonic() + _STALE_SECONDS
        while time.monotonic() < patience:
            with suppress(FileExistsError):
                lock.touch(exist_ok=False)
                break
            time.sleep(0.01)
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)
