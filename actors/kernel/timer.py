"""The timer by which an actor waits, which stays right when the machine sleeps or its clock is set."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import trio

from ...domain.session.parts.run import Awake

# An alarm this many seconds late means that the machine or this process was suspended.
_OVERSLEPT = 2.0
# Trio's clock stands still while the machine sleeps, so a wait for a time of day is taken in such pieces.
LONGEST_SLEEP = 60.0
# Less than this many seconds is the clock's ordinary drift.
_LEAST_JUMP = 2.0


class Timer:
    def __init__(self) -> None:
        self._slept = 0.0
        self._clock_lead = _clock_lead()

    @property
    def awake(self) -> Awake:
        """The time by a clock that leaves out what was slept through, as that counts towards no alarm."""
        return trio.current_time() - self._slept

    def towards(self, time_of_day: float) -> Awake:
        """Returns when to look whether a time of day has come. Infinity stays so."""
        left = max(time_of_day - time.time(), 0)
        return self.awake + min(left, LONGEST_SLEEP) if left < math.inf else left

    @contextmanager
    def until(self, due: Awake) -> Iterator[None]:
        """Cancels its block at that time."""
        began = trio.current_time()
        deadline = max(due + self._slept, began)
        with trio.move_on_at(deadline):
            yield
        if trio.current_time() > deadline + _OVERSLEPT:
            self._slept += trio.current_time() - began

    def clock_set_back_by(self) -> float:
        """Returns by how many seconds the time of day has jumped back since the last call, or 0."""
        earlier, self._clock_lead = self._clock_lead, _clock_lead()
        return earlier - self._clock_lead if earlier - self._clock_lead > _LEAST_JUMP else 0.0


def _clock_lead() -> float:
    return time.time() - trio.current_time()
