"""One writer per session file: a lock that Pi inherits, and so holds until it dies."""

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
        # Node keeps only descriptors up to 16 from its children, so a low number is set aside early.
        self._nothing = os.open(os.devnull, os.O_RDONLY)
        self._slot = os.dup(self._nothing)
        self._slot_free = trio.Lock()

    def _path(self, session_file: str) -> Path:
        return self._folder / hashlib.sha256(bytes(Path(session_file).resolve())).hexdigest()[:24]

    @asynccontextmanager
    async def holding(self, session_file: str, patience: float) -> AsyncIterator[int | None]:
        """Yields the lock's descriptor, or None if another process would not let go."""
        descriptor = os.open(self._path(session_file), os.O_RDONLY | os.O_CREAT, 0o600)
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
        options["env"] = env | {"AGENT_BOARD_LOCK": str(self._slot)}
        async with self._slot_free:
            os.dup2(lock, self._slot, inheritable=False)
            try:
                with trio.CancelScope(shield=True):
                    process = await trio.lowlevel.open_process(command, pass_fds=[self._slot], **options)
            finally:
                os.dup2(self._nothing, self._slot, inheritable=False)
        return process

    def forget(self, session_file: str) -> None:
        self._path(session_file).unlink(missing_ok=True)


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
