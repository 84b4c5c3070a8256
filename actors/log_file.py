"""The supervisor's log: private and bounded."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

LOG_BYTES = 1_000_000


class _PrivateLog(RotatingFileHandler):
    def _open(self) -> Any:
        Path(self.baseFilename).touch(0o600)
        return super()._open()


def open_log(path: Path, *, echo: bool) -> None:
    handlers: list[logging.Handler] = [
        _PrivateLog(path, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8", errors="replace", delay=True)
    ]
    if echo:
        handlers.append(logging.StreamHandler(sys.stdout))
    # A full disk must not turn every log line into a traceback.
    logging.raiseExceptions = False
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", handlers=handlers
    )
