"""The locks that keep two processes from writing one session file.

Each is an flock on a file in the store's `locks` folder. Pi inherits the descriptor, so the lock lasts
exactly as long as Pi does, even if the supervisor dies first.
"""

import fcntl
import hashlib
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import trio


class FileLocks:
    def __init__(self, root: Path) -> None:
        self._folder = root / "locks"
        self._folder.mkdir(0o700, exist_ok=True)
        # Node withholds an inherited descriptor from its own children only if its number is 16 or less, and
        # Pi's tools must not hold the lock. So a low number is set aside early, and lent to each new Pi.
        self._placeholder = os.open(os.devnull, os.O_RDONLY)
        self._slot = os.dup(self._placeholder)
        self._slot_free = trio.Lock()

    def _path(self, session_file: str) -> Path:
        return self._folder / hashlib.sha256(bytes(Path(session_file).resolve())).hexdigest()[:24]

    @asynccontextmanager
    async def holding(self, session_file: str, patience: float) -> AsyncIterator[int | None]:
        """Yields the lock's descriptor, or None if another process still has it after `patience` seconds."""
        # NFS gives an exclusive lock only on a file that is open for writing.
        descriptor = os.open(self._path(session_file), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            deadline = trio.current_time() + patience
            while not (held := _try_lock(descriptor)) and trio.current_time() < deadline:  # noqa: ASYNC110
                await trio.sleep(0.02)
            yield descriptor if held else None
        finally:
            os.close(descriptor)

    async def spawn(
        self, lock: int, command: Sequence[str], env: dict[str, str], **options: Any
    ) -> trio.Process:
        """Starts a process that inherits the lock. AGENT_BOARD_LOCK tells it the descriptor's number."""
        options["env"] = env | {"AGENT_BOARD_LOCK": str(self._slot)}
        async with self._slot_free:
            os.dup2(lock, self._slot, inheritable=False)
            try:
                with trio.CancelScope(shield=True):
                    process = await trio.lowlevel.open_process(command, pass_fds=[self._slot], **options)
            finally:
                os.dup2(self._placeholder, self._slot, inheritable=False)
        return process

    def forget(self, session_file: str) -> None:
        """Removes the lock of a session file that nobody will write again."""
        self._path(session_file).unlink(missing_ok=True)


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
