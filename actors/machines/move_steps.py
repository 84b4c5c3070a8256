"""Takes the next step of each stored move, one at a time for each, whenever its machine is linked."""

import logging
from collections.abc import Awaitable, Callable

import trio

from ...domain.errors import Refusal
from ..hub import Hub
from .link import Link
from .links import Links
from .machine import Machine
from .pipes import Unreachable

log = logging.getLogger(__name__)
# Seconds before a step is taken again that this machine's own store or disk has failed.
_RETRY = 5.0


class MoveSteps:
    def __init__(self, hub: Hub, links: Links) -> None:
        self._hub = hub
        self._links = links
        # The keys of the moves that a task is at.
        self.busy_keys: set[str] = set()
        # Why the latest move of each session was refused.
        self.refusals: dict[str, Refusal] = {}

    def go_on(self, key: str, name: str | None, step: Callable[[Machine, Link], Awaitable[None]]) -> None:
        machine = self._links.by_name.get(name or "")
        if machine is None or machine.link is None or key in self.busy_keys:
            return
        self.busy_keys.add(key)
        link = machine.link

        async def take_step() -> None:
            pause = _RETRY
            try:
                await step(machine, link)
                pause = 0
            except Unreachable:
                await self._links.changed.until(lambda: machine.link is not link)
                pause = 0
            except (Refusal, OSError) as error:
                log.warning("A move between here and %s is held up: %s", machine.name, error)
            finally:
                try:
                    await trio.sleep(pause)
                finally:
                    self.busy_keys.remove(key)
                    self._links.changed.announce()

        self._hub.branches["requests"].start(take_step, key)
