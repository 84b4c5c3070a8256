"""Requests to the supervisor. They run in the background, so that no key waits for an answer."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from ...domain.errors import Refusal, first_leaf
from ...domain.session.commands import Command
from ...protocol.request import Ask, Request, Result
from ...protocol.sessions import Act

# At most this many requests wait for their answers. One more is refused, as the supervisor might refuse
# it: the user is told, and a task or a reply goes back into its box.
MOST_UNANSWERED = 500


class Requests:
    def __init__(
        self,
        ask: Ask,
        nursery: trio.Nursery,
        report_refusal: Callable[[str], None],
        redraw: Callable[[], None],
    ) -> None:
        self._ask = ask
        self._nursery = nursery
        self._report_refusal = report_refusal
        # A task that has something to show before it ends calls this.
        self.redraw = redraw
        self._unanswered = 0
        # While there is no connection, this says why. What the user did not ask for is then not sent,
        # as it could start a supervisor that was stopped on purpose.
        self.offline_reason: str | None = None

    async def ask(self, request: Request[Result]) -> Result:
        """Returns the supervisor's answer, or raises its `Refusal`."""
        if self._unanswered >= MOST_UNANSWERED:
            raise Refusal("The supervisor has not answered the earlier requests yet. Wait, then try again.")
        self._unanswered += 1
        try:
            return await self._ask(request)
        finally:
            self._unanswered -= 1

    def spawn(self, task: Callable[[], Awaitable[object]]) -> None:
        """Runs a task in the background. If it raises a `Refusal`, the user is told."""

        async def run() -> None:
            try:
                await task()
            except* Refusal as refusals:
                self._report_refusal(str(first_leaf(refusals)))
            self.redraw()

        self._nursery.start_soon(run)

    def refresher(self, refresh: Callable[[], Awaitable[object]]) -> Callable[[], None]:
        """Returns a function that has `refresh` run in the background, once more however often it is called.

        Nobody has asked for a refresh, so none is made without a connection, and a refusal is not reported.
        """
        is_running = is_due = False

        async def run() -> None:
            nonlocal is_running, is_due
            while is_due:
                is_due = False
                with suppress(Refusal):
                    await refresh()
                self.redraw()
            is_running = False

        def call() -> None:
            nonlocal is_running, is_due
            is_due = not self.offline_reason
            if is_due and not is_running:
                is_running = True
                self._nursery.start_soon(run)

        return call

    def send(self, request: Request[Any]) -> None:
        """Sends a request whose answer matters only if it is a refusal."""
        self.spawn(partial(self.ask, request))

    def command(self, session_id: str, command: Command) -> None:
        self.send(Act(session_id, command))
