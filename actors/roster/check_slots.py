"""Keeps a repository from running more than `max_checks` checks and set-ups at once."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from ...domain.session import events
from ..broadcast import Broadcast
from ..live_settings import LiveSettings

Report = Callable[[events.Event], Awaitable[None]]


class CheckSlots:
    def __init__(self, settings: LiveSettings, changed: Broadcast) -> None:
        """`changed` must announce each change of the settings."""
        self._settings = settings
        self._changed = changed
        # For each repository, all that have asked for a slot and not given it back, the oldest first.
        self._lines: dict[str, list[object]] = {}

    @asynccontextmanager
    async def taken(self, project: str, report: Report | None) -> AsyncIterator[None]:
        """Holds one of the repository's slots. The session is told through `report` if it must wait."""
        line, ticket = self._lines.setdefault(project, []), object()

        def is_due() -> bool:
            return line.index(ticket) < self._limit

        line.append(ticket)
        try:
            if not is_due():
                if report:
                    await report(events.AwaitsTurn(True))
                await self._changed.until(is_due)
                if report:
                    await report(events.AwaitsTurn(False))
            yield
        finally:
            line.remove(ticket)
            if line:
                self._changed.announce()
            else:
                del self._lines[project]

    @property
    def _limit(self) -> int:
        return self._settings.current.max_checks or max((os.cpu_count() or 1) // 2, 2)
