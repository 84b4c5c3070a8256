"""How a store's supervisor is found: by a lock file in the store, which names its runtime folder."""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from ..domain.environment import Environment
from ..domain.errors import Code, Refusal

# A socket's whole path must fit in about 100 bytes.
_LONGEST_RUNTIME = 85


class AlreadyRunning(Refusal):
    pass


def this_environment() -> Environment:
    umask = os.umask(0o077)
    os.umask(umask)
    try:
        cwd = str(Path.cwd())
    except FileNotFoundError:
        cwd = os.environ.get("PWD", "/")
    return Environment(dict(os.environ), cwd, umask)


def make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise Refusal(
            f"{folder} belongs to another user. Remove it, or choose another folder.", Code.NOT_SET_UP
        )
    folder.chmod(0o700)


class Address:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.digest = hashlib.sha256(bytes(root)).hexdigest()[:12]
        self.lock_file = root / "supervisor.lock"
        self.log_file = root / "supervisor.log"

    def _record(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.lock_file.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    @property
    def runtime(self) -> Path:
        """The last supervisor's while it exists, as it holds the sessions' environments."""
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
        """None unless a supervisor of this user's made the folder: clients send it their environment."""
        runtime = self.runtime
        with suppress(OSError):
            if runtime.lstat().st_uid == os.getuid():
                return runtime / "board.sock"
        return None

    @property
    def farewell(self) -> Literal["stop", "restart"] | None:
        """How the last supervisor left. None if it crashed, or is still there."""
        return self._record().get("farewell")

    @property
    def started(self) -> float | None:
        """When the last supervisor started, which tells it from the next even if the pid is the same."""
        return self._record().get("started")

    @property
    def foreground(self) -> bool:
        return bool(self._record().get("foreground"))

    def is_held(self) -> bool:
        try:
            with self.lock_file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass
        return False

    def pid(self) -> int | None:
        """The running supervisor's. A recorded pid counts only if that process has the lock file open."""
        import psutil

        while self.is_held():
            with suppress(KeyError, psutil.Error):
                process = psutil.Process(self._record()["pid"])
                if any(file.path == str(self.lock_file) for file in process.open_files()):
                    return process.pid
            # It has the lock and is about to say who it is.
            if not self._record_changes():
                raise Refusal(
                    f"{self.lock_file} is held from another machine or container. Use the board there.",
                    Code.UNREACHABLE,
                )
        return None

    def _record_changes(self) -> bool:
        before = self._record()
        for _ in range(100):
            time.sleep(0.02)
            if self._record() != before or not self.is_held():
                return True
        return False

    @contextmanager
    def claimed(self, *, foreground: bool) -> Iterator["Claim"]:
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
        self._facts |= facts
        record = json.dumps(self._facts)
        # Padded and written in place, so that no reader sees half and it needs no new block.
        os.pwrite(self._descriptor, record.ljust(512).encode(), 0)

    def hint(self, **facts: object) -> None:
        """For what the supervisor can do without: a full copy-on-write disk refuses even that write."""
        with suppress(OSError):
            self.record(**facts)
