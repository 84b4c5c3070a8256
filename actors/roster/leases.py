"""The parts of the daily budget that a hub has leased to its machines, and the one that this store holds.

A lease is a *ceiling*: the total of the machine's own ledger at which it starts no further run. So it holds
however long the two are apart, and telling it twice grants nothing twice.
"""

from collections.abc import Callable, Mapping
from typing import Any

from ...domain.session.parts.run import Wait
from ...domain.session.record import Session
from ...domain.text import clock_time
from ..persister import Persister
from .ledger import Ledger

_KEY = "lease"


class Leases:
    def __init__(
        self, ledger: Ledger, persister: Persister, records: Mapping[str, Any], on_change: Callable[[], None]
    ) -> None:
        self._ledger = ledger
        self._persister = persister
        self._on_change = on_change
        # This store's own, for the sessions that a hub has sent it. None if that has no budget.
        self._ceiling: float | None = records.get(_KEY)
        # The dollars that each of this store's machines may still spend, by its name.
        self.granted: dict[str, float] = {}

    async def take(self, ceiling: float | None) -> None:
        if ceiling != self._ceiling:
            self._ceiling = ceiling
            await self._persister.save_records({_KEY: ceiling})
            self._on_change()

    def wait_of(self, session: Session, budget: float | None, now: float) -> Wait | None:
        """Says why there is no money for a run to begin, under this store's own `budget` and its lease."""
        is_leased = session.work.is_in_replica and self._ceiling is not None
        if is_leased and round(self._ledger.total - (self._ceiling or 0), 9) >= 0:
            return Wait("budget", "Waiting for a further share of the daily_budget")
        if budget is None:
            return None
        if (room_at := self._ledger.room_again_at(budget, now)) is not None:
            text = f"Waiting until {clock_time(room_at, now)}: the daily_budget of ${budget:g} is spent"
            return Wait("budget", text, until=room_at)
        holders = [name for name, dollars in self.granted.items() if dollars > 0]
        if holders and round(self._ledger.last_day(now) + sum(self.granted.values()) - budget, 9) >= 0:
            return Wait(
                "budget", f"Waiting for {', '.join(holders)}, which may spend the rest of the daily_budget"
            )
        return None
