"""A signal that something has changed, for any number of tasks that then look for themselves."""

from collections.abc import Callable

import trio


class Broadcast:
    """It carries no data and queues nothing, so it can't fill up: changes that pile up are one change."""

    def __init__(self) -> None:
        # Take this before looking and wait on it afterwards, so that no change in between is missed.
        self.next = trio.Event()

    def announce(self) -> None:
        self.next.set()
        self.next = trio.Event()

    async def until(self, condition: Callable[[], object]) -> None:
        """Returns once the condition holds. It is tested now, and after each change."""
        while not condition():
            await self.next.wait()
