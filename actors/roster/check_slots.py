"""Has checks and set-ups take turns: at most `max_checks` in a repository, and none while memory is short."""

import math
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import trio

from ...domain.session.work import AwaitsTurn
from ..live_settings import LiveSettings
from . import memory
from .directory import Directory

Report = Callable[[AwaitsTurn], Awaitable[None]]


class CheckSlots:
    def __init__(self, settings: LiveSettings, directory: Directory) -> None:
        self._settings = settings
        self._directory = directory
        self._changed = directory.standing_changed
        # For each repository, all that have asked for a slot and not given it back, the oldest first.
        self._lines: dict[str, list[object]] = {}
        # How many are running, in all repositories.
        self.running = 0

    @asynccontextmanager
    async def taken(self, project: str, report: Report | None) -> AsyncIterator[None]:
        """Holds one of the repository's slots. The session is told through `report` if it must wait."""
        line, ticket = self._lines.setdefault(project, []), object()
        line.append(ticket)
        try:
            async with self._turn(lambda: line.index(ticket) < self._limit, report):
                yield
        finally:
            line.remove(ticket)
            if not line:
                del self._lines[project]
            self._changed.announce()

    @asynccontextmanager
    async def taken_by_landing(self, report: Report) -> AsyncIterator[None]:
        """A landing's check waits for no other, but only for memory."""
        try:
            async with self._turn(lambda: True, report):
                yield
        finally:
            self._changed.announce()

    @asynccontextmanager
    async def _turn(self, is_due: Callable[[], bool], report: Report | None) -> AsyncIterator[None]:
        said = over = AwaitsTurn(False)
        while (is_early := bool(self._directory.held) or not is_due()) or self._lacks_memory():
            change, standing = self._changed.next, AwaitsTurn(True, for_memory=not is_early)
            if report and standing != said:
                await report(said := standing)
            with trio.move_on_after(memory.LOOK_INTERVAL if standing.for_memory else math.inf):
                await change.wait()
        self.running += 1
        try:
            if report and said != over:
                await report(over)
            yield
        finally:
            self.running -= 1

    def _lacks_memory(self) -> bool:
        """True if memory is short, and something else is running that will free some."""
        at_work = (each for each in self._directory.active.values() if each.holds_slot)
        others = self.running or any(
            (each.worker and each.worker.busy) or (each.run and each.run.job == "shell") for each in at_work
        )
        return bool(others) and memory.is_short()

    @property
    def _limit(self) -> int:
        return self._settings.current.max_checks or max((os.cpu_count() or 1) // 2, 2)
