"""Slow work that an actor starts and does not wait for. Each job reports back through the mailbox."""

from collections.abc import Awaitable, Callable
from typing import Generic

import trio

from .mailbox import Envelope, Mailbox, Message


class Jobs(Generic[Message]):
    """Jobs that are cancelled together. Their reports have this object as their `origin`."""

    def __init__(self, nursery: trio.Nursery, mailbox: Mailbox[Message]) -> None:
        self._nursery = nursery
        self._mailbox = mailbox
        self._running: dict[trio.CancelScope, trio.Event] = {}

    def start(self, work: Callable[[], Awaitable[Message]]) -> None:
        scope = trio.CancelScope()
        self._running[scope] = trio.Event()
        self._nursery.start_soon(self._run, work, scope)

    async def report(self, message: Message) -> None:
        """Tells the actor how a job is getting on."""
        await self._mailbox.put(Envelope(message, origin=self))

    def cancel(self) -> None:
        for scope in self._running:
            scope.cancel()

    async def finished(self) -> None:
        for done in list(self._running.values()):
            await done.wait()

    async def _run(self, work: Callable[[], Awaitable[Message]], scope: trio.CancelScope) -> None:
        try:
            with scope:
                await self.report(await work())
        finally:
            self._running.pop(scope).set()
