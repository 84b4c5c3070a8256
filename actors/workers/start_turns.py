"""Has a crowd of Pis take turns to start.

A start takes a core for most of a second, and with heavy extensions for many. All at once, each would take
so long that it seemed to hang.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

import psutil
import trio

from ...workspace.process_faults import UNREADABLE

# A Pi that uses less than this share of a core for this many seconds is waiting for something else, and
# gives up its turn.
_BUSY_SHARE = 0.1
_INTERVAL = 3.0
# One that spins for ever gives it up after this many seconds.
_LONGEST_TURN = 60.0


def turns_at_once() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return max(cores or 1, 2)


async def keep_turn(ready: trio.Event, cpu_seconds: Callable[[], float]) -> None:
    """Returns once Pi is ready, or has stopped using the processor to get there."""
    used = 0.0
    with trio.move_on_after(_LONGEST_TURN):
        while True:
            with trio.move_on_after(_INTERVAL):
                await ready.wait()
                return
            used_before, used = used, await trio.to_thread.run_sync(cpu_seconds)
            if used - used_before < _BUSY_SHARE * _INTERVAL:
                return


def cpu_seconds_of(pid: int | None) -> float:
    """Returns the processor time of a process and its descendants, as Pi may run under a wrapper."""
    total = 0.0
    with suppress(*UNREADABLE):
        family = [process := psutil.Process(pid), *process.children(recursive=True)] if pid else []
        for member in family:
            with suppress(*UNREADABLE):
                times = member.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
    return total
