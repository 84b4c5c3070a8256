"""Books what each session spends, and knows what the last day has cost.

The ledger is kept in step by comparing totals: whatever a row has spent beyond what is booked for it is
booked now. That is also how it first fills from an older store, and how it catches up after a crash.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import trio

from ...domain import spending
from ...domain.session.parts.usage import Usage
from ...domain.session.record import Session
from ...domain.spending import Expense, LedgerLine, Purpose, Spender
from ...persistence import ledger, store
from ..persister import Persister
from .directory import Directory

# A day by the calendar can have 25 hours.
_REMEMBERED = spending.DAY + 2 * 3600


class Ledger:
    """Observes the directory, and books each session's spending as its row changes."""

    def __init__(self, directory: Directory, persister: Persister, root: Path) -> None:
        self._directory = directory
        self._persister = persister
        self._root = root
        # Each is called when something has been spent.
        self.observers: list[Callable[[], None]] = []
        keys = set(map(spending.spender_key, directory.sessions.values()))
        with store.reading(root) as db:
            self._spenders: dict[str, Spender] = {
                each.key: each for each in ledger.spenders(db) if each.key in keys
            }
            totals = list(ledger.totals(db))
            self._booked: dict[tuple[str, Purpose], Usage] = {
                (key, purpose): usage
                for key, purpose, usage in totals
                if key in keys or spending.may_return(key)
            }
            self._cost_by_minute = defaultdict(float, ledger.cost_by_minute(db, time.time() - _REMEMBERED))
        # All the dollars that it has ever booked.
        self.total = sum(usage.cost for *_, usage in totals)
        # Each is told the key of a spender whose lines have changed.
        self.line_observers: list[Callable[[str], None]] = []
        self._taking_in = trio.Lock()
        for session in directory.sessions.values():
            self._on_change(session.id, session)
        directory.observers.append(self._on_change)

    def last_day(self, now: float) -> float:
        return sum(cost for minute, cost in self._cost_by_minute.items() if minute + 60 + spending.DAY > now)

    async def lines_of(self, keys: Collection[str] | None) -> tuple[list[Spender], list[Expense]]:
        """Returns all that is booked for these spenders, or for all."""

        def read() -> tuple[list[Spender], list[Expense]]:
            with store.reading(self._root) as db:
                spenders = [each for each in ledger.spenders(db) if keys is None or each.key in keys]
                return spenders, ledger.expenses(db, keys)

        await self._persister.flush()
        return await trio.to_thread.run_sync(read)

    async def take_in(self, spenders: Sequence[Spender], expenses: Sequence[Expense]) -> None:
        """Books whatever is new among another machine's lines."""
        async with self._taking_in:
            _, known = await self.lines_of({each.spender for each in expenses})
            new = spending.not_yet_in(known, expenses)
            self._persister.book_soon([*spenders, *new])
            for expense in new:
                self._count(expense)

    def room_again_at(self, budget: float | None, now: float) -> float | None:
        """Returns when a budget for any 24 hours has room again, or None if it is not spent."""
        return spending.room_again_at(self._cost_by_minute, budget, now) if budget else None

    def today(self) -> tuple[float, float]:
        """Returns the cost since local midnight, and when the next midnight is."""
        midnight = datetime.fromtimestamp(time.time()).replace(hour=0, minute=0, second=0, microsecond=0)
        began = midnight.timestamp()
        cost = sum(cost for minute, cost in self._cost_by_minute.items() if minute >= began)
        return cost, (midnight + timedelta(days=1)).timestamp()

    async def grouped(self, by: str, since: float) -> dict[str | None, Usage]:
        def read() -> dict[str | None, Usage]:
            with store.reading(self._root) as db:
                return ledger.grouped(db, by, since)

        await self._persister.flush()
        return await trio.to_thread.run_sync(read)

    def _on_change(self, _session_id: str, session: Session | None) -> None:
        if session is None:
            return
        key = spending.spender_key(session)
        # By the row's time, which also dates what it brings along from an older store or by adoption.
        expenses = spending.unbooked(session, self._booked, session.updated_at)
        if not expenses and key not in self._spenders:
            return
        lines: list[LedgerLine] = [*expenses]
        if (spender := spending.spender_of(session, self._directory.sessions)) != self._spenders.get(key):
            self._spenders[key] = spender
            lines.append(spender)
        if lines:
            self._persister.book_soon(lines)
            for observer in self.line_observers:
                observer(key)
        for expense in expenses:
            self._count(expense)

    def _count(self, expense: Expense) -> None:
        account = (expense.spender, expense.purpose)
        self._booked[account] = self._booked.get(account, Usage()) + expense.usage
        self.total += expense.usage.cost
        oldest = time.time() - _REMEMBERED
        if expense.minute < oldest:
            return
        if expense.minute not in self._cost_by_minute:
            for minute in [minute for minute in self._cost_by_minute if minute < oldest]:
                del self._cost_by_minute[minute]
        self._cost_by_minute[expense.minute] += expense.usage.cost
        for observer in self.observers:
            observer()
