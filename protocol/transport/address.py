"""Finds a store's supervisor, and makes sure that there is only one.

The supervisor holds a lock on a file in the store. In that file it records its pid and its runtime folder,
which has its sockets and the sessions' environments, and at last how it left.
"""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal

# A socket's whole path must fit in about 100 bytes.
_LONGEST_RUNTIME = 85


class AlreadyRunning(Refusal):
    """Another supervisor holds the store's lock."""


def this_environment() -> Environment:
    """Returns this process's variables, directory and umask. The directory may have been removed."""
    umask = os.umask(0o077)
    os.umask(umask)
    try:
        cwd = str(Path.cwd())
    except FileNotFoundError:
        cwd = os.environ.get("PWD", "/")
    return Environment(dict(os.environ), cwd, umask)


def make_private(folder: Path) -> None:
    """Makes a folder that only this user can enter, and refuses one that is another user's."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise Refusal(
            f"{folder} belongs to another user. Remove it, or choose another folder.", Code.NOT_SET_UP
        )
    folder.chmod(0o700)


class Address:
    """Where the supervisor of the store at `root` is. Nothing is cached: each answer is as of now."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.digest = hashlib.sha256(bytes(root)).hexdigest()[:12]
        self.lock_file = root / "supervisor.lock"
        self.log_file = root / "supervisor.log"

    def _record(self) -> dict[str, Any]:
        """Returns what the last supervisor wrote in the lock file, or nothing if that can't be read."""
        try:
            return dict(json.loads(self.lock_file.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    @property
    def runtime(self) -> Path:
        """The folder for sockets and environments.

        It is the last supervisor's while that exists, so that sessions keep their environments across a
        restart. Otherwise it is under the first of $XDG_RUNTIME_DIR, $TMPDIR and /tmp that will do.
        """
        with suppress(KeyError, OSError):
            last = Path(self._record()["runtime"])
            if last.name == f"agent-board-{self.digest}" and last.lstat().st_uid == os.getuid():
                return last
        for base in (os.environ.get("XDG_RUNTIME_DIR"), os.environ.get("TMPDIR")):
            folder = Path(base or "", f"agent-board-{self.digest}")
            if (
                base
                and folder.is_absolute()
                and os.access(base, os.W_OK)
                and len(bytes(folder)) <= _LONGEST_RUNTIME
            ):
                return folder
        return Path("/tmp", f"agent-board-{self.digest}")

    @property
    def socket(self) -> Path | None:
        """The clients' socket, or None if its folder is not this user's: clients send their secrets there."""
        runtime = self.runtime
        with suppress(OSError):
            if runtime.lstat().st_uid == os.getuid():
                return runtime / "board.sock"
        return None

    @property
    def farewell(self) -> Literal["stop", "restart"] | None:
        """How the last supervisor left, or None if it crashed or is still there."""
        return self._record().get("farewell")

    @property
    def started(self) -> float | None:
        """When the last supervisor started, which tells it from the next even if the pid is the same."""
        return self._record().get("started")

    @property
    def foreground(self) -> bool:
        """Whether the last supervisor was run with --no-ui, and so restarts itself."""
        return bool(self._record().get("foreground"))

    def is_held(self) -> bool:
        """Says whether a supervisor holds the lock, which it does from its start to its exit."""
        try:
            with self.lock_file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass
        return False

    def pid(self) -> int | None:
        """Returns the running supervisor's pid, or None.

        A pid may have been reused, so the recorded one counts only if that process has the lock file open.
        """
        import psutil

        while self.is_held():
            # On macOS psutil can raise the last two as well.
            with suppress(KeyError, psutil.Error, OSError, SystemError):
                process = psutil.Process(self._record()["pid"])
                if any(self._is_lock_file(file.path) for file in process.open_files()):
                    return process.pid
            # It has the lock and is about to say who it is.
            if not self._record_changes():
                raise Refusal(
                    f"{self.lock_file} is held from another machine or container. Use the board there.",
                    Code.UNREACHABLE,
                )
        return None

    def _is_lock_file(self, path: str) -> bool:
        """Compares the files and not their paths, which macOS may spell in another case."""
        return Path(path).name == self.lock_file.name and self.lock_file.samefile(path)

    def _record_changes(self) -> bool:
        """Waits up to two seconds for the lock file to be rewritten or released, and says whether it was."""
        before = self._record()
        for _ in range(100):
            time.sleep(0.02)
            if self._record() != before or not self.is_held():
                return True
        return False

    @contextmanager
    def claimed(self, *, foreground: bool) -> Iterator["Claim"]:
        """Holds the lock as this store's supervisor, or raises `AlreadyRunning`."""
        make_private(self.root)
        descriptor = os.open(self.lock_file, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            # A client that checks the lock holds it for an instant.
            for _ in range(10):
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.02)
            else:
                raise AlreadyRunning(
                    f"A supervisor already runs for {self.root}. Run `agent-board supervisor stop` first.",
                    Code.WRONG_STATE,
                )
            claim = Claim(descriptor, self.runtime, foreground)
            make_private(claim.runtime)
            claim.record(unfinished=self._record().get("unfinished", False))
            yield claim
        finally:
            os.close(descriptor)


class Claim:
    """The supervisor's hold on the lock file, through which it tells clients about itself."""

    def __init__(self, descriptor: int, runtime: Path, foreground: bool) -> None:
        self._facts: dict[str, object] = {
            "pid": os.getpid(),
            "runtime": str(runtime),
            "started": time.time(),
            "foreground": foreground,
        }
        self._descriptor = descriptor
        self.runtime = runtime

    def record(self, **facts: object) -> None:
        """Adds facts to the lock file."""
        self._facts |= facts
        record = json.dumps(self._facts)
        # Padded and written in place, so that no reader sees half and it needs no new block.
        os.pwrite(self._descriptor, record.ljust(512).encode(), 0)

    def hint(self, **facts: object) -> None:
        """Records facts that the supervisor can do without, if it can: a full copy-on-write disk refuses."""
        with suppress(OSError):
            self.record(**facts)
