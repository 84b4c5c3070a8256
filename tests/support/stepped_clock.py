"""Moves Trio's mock clock from one deadline to the next, but only while nothing else can happen.

Trio's own autojump takes a task that waits for a thread or a process for an idle one, and so fires timers
early on a slow machine. Here time stands still until those have finished, however long they really take.
"""

import inspect
import math
import time

import trio
import trio.testing
from agent_board.actors.workers import process_marks

from .rig import PATIENCE

# Functions are known by the id of their code, which is slow to hash.
# A task inside one of these waits for something outside Trio.
_OUTSIDE = {id(inspect.unwrap(each).__code__) for each in (trio.to_thread.run_sync, trio.Process.wait)}
# A task inside this polls real processes that it has signalled, which need real time to end.
_POLLING = {id(process_marks.sweep.__code__)}


def run_on_mock_clock(test, **options):
    clock = trio.testing.MockClock()
    # A session takes 0 for "long ago", and a real clock never starts there.
    clock.jump(1000)
    return trio.run(test, **options | {"clock": clock})


class _Whereabouts(trio.abc.Instrument):
    """Knows which functions each task is inside. Looking is slow, so it looks only at tasks that have moved."""

    def __init__(self):
        self._moved, self._inside = set(), {}

    def before_task_step(self, task):
        self._moved.add(task)

    def task_exited(self, task):
        self._moved.discard(task)
        self._inside.pop(task, None)

    def tasks_inside(self, functions):
        for task in self._moved:
            self._inside[task] = {id(frame.f_code) for frame, _ in task.iter_await_frames()}
        # The task that asks is in the middle of its step.
        self._moved = {trio.lowlevel.current_task()}
        return sum(not functions.isdisjoint(inside) for inside in self._inside.values())


class _Steps(trio.abc.Instrument):
    """Lets a task wait in real time, where Trio's sleep would wait for the mock clock."""

    def __init__(self):
        self._waiting = {}

    def before_task_step(self, task):
        if task not in self._waiting:
            for scope in self._waiting.values():
                scope.cancel()

    async def wait_for_another(self):
        """Returns when another task takes a step, or after 20 real milliseconds in which none did."""
        task = trio.lowlevel.current_task()
        try:
            with trio.CancelScope() as self._waiting[task]:
                await trio.testing.wait_all_tasks_blocked(cushion=0.02)
        finally:
            del self._waiting[task]


class SteppedClock:
    def __init__(self):
        self._mock = trio.lowlevel.current_clock()
        self._epoch = time.time() - self._mock.current_time()
        # Each says how many threads or processes the test is holding up. Time passes in spite of those.
        self.holds = []
        self._whereabouts, self._steps = _Whereabouts(), _Steps()
        trio.lowlevel.add_instrument(self._whereabouts)
        trio.lowlevel.add_instrument(self._steps)

    def wall_time(self):
        """Stands in for `time.time`."""
        return self._epoch + self._mock.current_time()

    def skip_wall_time(self, seconds):
        """Moves the date alone, as it moves while no supervisor runs."""
        self._epoch += seconds

    def suspend_machine(self, seconds):
        """Moves the clock in one leap, past any deadlines on the way."""
        self._mock.jump(seconds)

    async def ticks(self, count):
        """Lets every task that is ready take this many steps, to aim at the middle of something."""
        for _ in range(count):
            await trio.lowlevel.checkpoint()

    async def quiet(self):
        """Returns once all has happened that can happen without time passing."""
        await self.advance(0)

    async def advance(self, seconds):
        """Lets exactly this much time pass, with all that follows from it."""
        end = trio.current_time() + seconds
        await self._run(lambda: False, end, f"{seconds} s to pass")

    async def until(self, condition, what="a condition", *, within=10):
        """Returns the condition's value once it holds. Fails if that takes over `within` mock seconds."""
        result = await self._run(condition, trio.current_time() + within, what)
        assert result, f"Gave up after {within} s on the mock clock, waiting for {_describe(what)}"
        return result

    async def seconds_until(self, condition, what="a condition"):
        """Returns how long it takes on the mock clock until the condition holds, up to a day."""
        began = trio.current_time()
        await self.until(condition, what, within=24 * 3600)
        return trio.current_time() - began

    async def _run(self, condition, end, what):
        give_up = time.monotonic() + PATIENCE
        while True:
            await trio.testing.wait_all_tasks_blocked()
            statistics = trio.lowlevel.current_statistics()
            held = sum(hold() for hold in self.holds)
            busy = statistics.tasks_runnable or self._whereabouts.tasks_inside(_OUTSIDE) > held
            # Only now: a thread or process that was counted as held may just have made it true.
            if result := condition():
                return result
            assert time.monotonic() < give_up, f"Gave up in real time, waiting for {_describe(what)}"
            if busy:
                await self._steps.wait_for_another()
                continue
            left, step = end - trio.current_time(), statistics.seconds_to_next_deadline
            if left <= 0 < step:
                return None
            step = max(min(step, left), 0)
            if self._whereabouts.tasks_inside(_POLLING) and step < math.inf:
                time.sleep(min(step, 0.01))  # noqa: ASYNC251  (real time has to pass)
            self._mock.jump(step)


def _describe(what):
    return what() if callable(what) else what
