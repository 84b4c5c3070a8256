"""Lets the stores of one user keep out of each other's ports.

Each lists the blocks that it has given out in its runtime folder, and reads the lists in the runtime folders
beside its own. A list outlasts its supervisor, as the sessions do.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_FILE = "ports"


class PortClaims:
    def __init__(self, runtime: Path) -> None:
        self._runtime = runtime

    def publish(self, firsts: Iterable[int]) -> None:
        """Replaces this store's list. A failure is ignored, so that a full disk stops no session."""
        draft = self._runtime / f"{_FILE}.new"
        with suppress(OSError):
            draft.touch(0o600)
            draft.write_text(" ".join(map(str, firsts)))
            draft.replace(self._runtime / _FILE)

    def of_other_stores(self) -> set[int]:
        """Returns the first port of each block that another store has given out."""
        claimed: set[int] = set()
        for folder in self._runtime.parent.glob("agent-board-*"):
            with suppress(OSError, ValueError):
                if folder != self._runtime and folder.lstat().st_uid == os.getuid():
                    claimed.update(map(int, (folder / _FILE).read_text().split()))
        return claimed
