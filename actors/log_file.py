"""Sets up the supervisor's log file, which only its owner can read and which is bounded in size."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

# At this size the log is moved aside and a new one begun. One old log is kept.
LOG_BYTES = 1_000_000


class _PrivateLog(RotatingFileHandler):
    """A rotating log that creates each new file with no access for other users."""

    def _open(self) -> Any:
        Path(self.baseFilename).touch(0o600)
        return super()._open()


def open_log(path: Path, *, echo: bool) -> None:
    """Sends all of this process's logging to the file, and with `echo` to standard output too."""
    log = _PrivateLog(path, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8", errors="replace", delay=True)
    handlers: list[logging.Handler] = [log]
    if echo:
        handlers.append(logging.StreamHandler(sys.stdout))
    # A full disk must not turn every log line into a traceback.
    logging.raiseExceptions = False
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", handlers=handlers
    )
