"""Passes on the end of a command's output as it grows, no faster than a row needs it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import trio

from ...domain.errors import first_leaf

_INTERVAL = 0.2


@asynccontextmanager
async def live_output(
    report: Callable[[str], Awaitable[None]], interval: float = _INTERVAL
) -> AsyncIterator[Callable[[str], None]]:
    """Yields a function to call with each new tail. `report` is given the latest, once an `interval`."""
    latest, printed = "", trio.Event()

    def note(tail: str) -> None:
        nonlocal latest
        latest = tail
        printed.set()

    async def keep_reporting() -> None:
        nonlocal printed
        while True:
            await printed.wait()
            printed = trio.Event()
            await report(latest)
            await trio.sleep(interval)

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_reporting)
            yield note
            nursery.cancel_scope.cancel()
    except ExceptionGroup as group:
        # Callers catch a command's refusal, which the nursery has wrapped.
        raise first_leaf(group) from None
