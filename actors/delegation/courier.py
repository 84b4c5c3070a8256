"""Brings each parent the news of its children, as a message.

What is due is worked out from the rows as they stand, and a parent remembers the token of each piece
that it has had. So news arrives once, whatever crashed in between.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ...domain.errors import Refusal
from ...domain.scheduling.delegation import Delegation, combined
from ..hub import Hub
from ..roster.participants import Participant


class Courier:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._awaited_by_tools: Counter[str] = Counter()

    async def run(self) -> None:
        while True:
            next_change = self._hub.directory.standing_changed.next
            rows = filter(None, map(self._hub.participants.get, list(self._hub.directory.parents)))
            for parent in (*rows, *self._hub.participants.users_pis):
                await self._deliver_to(parent)
            await next_change.wait()

    def delegations_of(self, parent: Participant) -> list[Delegation]:
        return [
            Delegation(key, children, self._hub.directory.sessions)
            for key, children in parent.delegations.items()
        ]

    @contextmanager
    def leaving_alone(self, delegations: Sequence[Delegation]) -> Iterator[None]:
        """Keeps the courier off these delegations while a tool call waits on them, as that returns their
        news.
        """
        ids = Counter(delegation.id for delegation in delegations)
        self._awaited_by_tools += ids
        try:
            yield
        finally:
            self._awaited_by_tools -= ids
            self._hub.directory.announce()

    async def _deliver_to(self, parent: Participant) -> None:
        delegations = [
            delegation
            for delegation in self.delegations_of(parent)
            if not self._awaited_by_tools[delegation.id]
        ]
        if news := [each for delegation in delegations for each in delegation.news(parent.delivered_news)]:
            # A parent that is stopped or has failed gets it once it runs again.
            with suppress(Refusal):
                await parent.deliver(combined(news))
