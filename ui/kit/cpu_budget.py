"""A limit on the processor time that a library may spend on one text.

Parsers and lexers are built on regular expressions, and some of those take cubic time: a few thousand
spaces keep Pygments' C lexer busy for minutes. A limit on size can't rule that out, but a timer can.
"""

import gc
import signal
import time
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")


class _Spent(BaseException):
    """Interrupts the work. It is no Exception, so that the library can't catch it by accident."""


def _interrupt(*_: object) -> None:
    raise _Spent


class CpuBudget:
    """Seconds of processor time, which several pieces of work may share. It works in the main thread only."""

    def __init__(self, seconds: float) -> None:
        self._seconds_left = seconds

    def attempt(self, work: Callable[[], _Result]) -> _Result | None:
        """Returns the result of the work, or None if the budget ran out first."""
        if self._seconds_left <= 0:
            return None
        started, was_collecting = time.process_time(), gc.isenabled()
        # A collection runs finalizers, and an interrupt that lands in one of those would be swallowed.
        gc.disable()
        try:
            result = _run_with_timer(work, self._seconds_left)
            self._seconds_left -= time.process_time() - started
            return result
        except _Spent:
            self._seconds_left = 0
            return None
        finally:
            if was_collecting:
                gc.enable()


def _run_with_timer(work: Callable[[], _Result], seconds: float) -> _Result:
    signal.signal(signal.SIGVTALRM, _interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        return work()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
