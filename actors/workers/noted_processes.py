"""Remembers which processes a session started, on systems that can't put a tag on them.

macOS has no such tag, and withholds the environment of its own programs, such as bash and sleep. So each
process that the supervisor or a Pi starts is noted, with the time in which it ran. A command leads a Unix
session, whose id its orphans keep. Ids are given out again, so a process matches only if it began within
that time. The notes are lost when the supervisor exits.
"""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

import psutil
from attrs import frozen

from ...pi.messages import Record

# In seconds: how far a noted time may be from the system's own record of a start.
_LEEWAY = 2.0


@frozen
class _Span:
    """When a process began, and when it was last known to be running."""

    began: float
    seen: float


# By mark, and then by pid.
_noted: dict[str, dict[int, _Span]] = {}


def note_start(mark: str, pid: int, at: float | None = None) -> None:
    began = at or time.time()
    _noted.setdefault(mark, {})[pid] = _Span(began, began)


def note_exit(mark: str, pid: int, at: float | None = None) -> None:
    """Forgets a noted process, unless it has left others behind in its process group."""
    spans = _noted.get(mark, {})
    if span := spans.pop(pid, None):
        with suppress(OSError):
            os.killpg(pid, 0)
            spans[pid] = _Span(span.began, at or time.time())


def take_report(mark: str, report: Record) -> None:
    """Notes what extension/processes.ts says about one of Pi's children."""
    match report:
        case {"pid": int(pid), "at": int(at) | float(at), "exited": bool(exited)} if pid > 1:
            (note_exit if exited else note_start)(mark, pid, at)


def forget(marks: Iterable[str]) -> None:
    for mark in marks:
        _noted.pop(mark, None)


def spans_of(marks: Iterable[str]) -> dict[int, _Span]:
    return {pid: span for mark in marks for pid, span in _noted.get(mark, {}).copy().items()}


def is_among(spans: Mapping[int, _Span], process: psutil.Process, unix_session: int) -> bool:
    """True for a noted process, and for a member of its Unix session that began while it ran."""
    span = spans.get(process.pid) or spans.get(unix_session)
    return span is not None and span.began - _LEEWAY <= process.create_time() <= span.seen + _LEEWAY
