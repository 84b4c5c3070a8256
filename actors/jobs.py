"""Slow work that an actor starts and does not wait for."""

from collections.abc import Awaitable, Callable

import trio

from ..domain.session.events import Event

Work = Callable[[], Awaitable[Event]]


class Jobs:
    """One generation of jobs. Once it is cancelled, whatever it still reports is stale."""

    def __init__(self, nursery: trio.Nursery, report: Callable[[object, Event], Awaitable[None]]) -> None:
        self._nursery = nursery
        self._report = report
        self._running: dict[trio.CancelScope, trio.Event] = {}

    def start(self, work: Work) -> None:
        scope = trio.CancelScope()
        self._running[scope] = trio.Event()
        self._nursery.start_soon(self._run, work, scope)

    async def _run(self, work: Work, scope: trio.CancelScope) -> None:
        try:
            with scope:
                await self._report(self, await work())
        finally:
            self._running.pop(scope).set()

    def cancel(self) -> None:
        for scope in self._running:
            scope.cancel()

    async def finished(self) -> None:
        for done in list(self._running.values()):
            await done.wait()
