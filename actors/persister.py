"""The persister is the only writer of the store.

Writes that pile up while one commit is under way share the next. If that commit fails because of a value
in it, each write is tried alone, so that only the bad one is refused. If the store itself fails, or the
persister crashes, all who wait are refused, and the snapshots that nobody waits for are tried again.
"""

import itertools
import logging
from collections.abc import Iterable, Mapping
from typing import Any

import trio
from attrs import Factory, define

from ..domain.errors import Code, Refusal
from ..domain.session.record import Session
from ..domain.spending import LedgerLine
from ..domain.text import one_line
from ..persistence.store import Store
from .kernel.mailbox import internal_error

log = logging.getLogger(__name__)

# How long a snapshot that nobody waits for is held back, so that others can share its commit.
_LINGER = 0.25
# How long such a snapshot is held back after the store has failed.
_RETRY = 2.0


@define(eq=False)
class _Write:
    """Changes that reach the disk together or not at all. None removes a session or a record."""

    sessions: Mapping[str, Session | None]
    records: Mapping[str, Any]
    spending: list[LedgerLine] = Factory(list)
    done: trio.Event = Factory(trio.Event)
    refusal: Refusal | None = None


class Persister:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The writes to come, oldest first. One that nobody waits for is keyed by its session's id, and the
        # next replaces it; any other is its own key, and its caller is blocked. Only the ledger's
        # lines can pile up, while the disk is full.
        self._queue: dict[str | _Write, _Write] = {}
        self._bookings = itertools.count()
        self._queued = trio.Event()
        self._awaited = trio.Event()
        self._failing = False
        # Trio's default limiter is shared with git, whose slow commands could take all of it.
        self._thread = trio.CapacityLimiter(1)

    def save_soon(self, session: Session) -> None:
        """Stores the session within a moment, or once the store works again."""
        self._queue.pop(session.id, None)
        self._queue[session.id] = _Write({session.id: session}, {})
        self._queued.set()

    def save_record_soon(self, key: str, value: Any) -> None:
        """Does the same for a record. None removes it."""
        self._queue.pop(key, None)
        self._queue[key] = _Write({}, {key: value})
        self._queued.set()

    def book_soon(self, lines: Iterable[LedgerLine]) -> None:
        """Adds to the ledger within a moment, or once the store works again."""
        self._queue[f"ledger {next(self._bookings)}"] = _Write({}, {}, list(lines))
        self._queued.set()

    async def commit(self, sessions: Mapping[str, Session | None], records: Mapping[str, Any]) -> None:
        """Stores sessions (by id) and records (by key) in one transaction. None removes either.

        Returns once all are on disk, or raises a `Refusal` if none is. Cancelling the wait does not
        withdraw the write.
        """
        write = _Write(dict(sessions), dict(records))
        self._queue[write] = write
        self._queued.set()
        self._awaited.set()
        await write.done.wait()
        if write.refusal:
            raise write.refusal

    async def save(self, session: Session) -> None:
        await self.commit({session.id: session}, {})

    async def save_or_retry(self, session: Session) -> None:
        """Waits for one attempt to store what has happened already, and so can't be refused."""
        try:
            await self.save(session)
        except Refusal:
            self.save_soon(session)

    async def save_records(self, records: Mapping[str, Any]) -> None:
        await self.commit({}, records)

    async def flush(self) -> None:
        """Returns once everything that was queued before is on disk."""
        await self.commit({}, {})

    async def run(self) -> None:
        while True:
            await self._queued.wait()
            with trio.move_on_after(_RETRY if self._failing else _LINGER):
                await self._awaited.wait()
            batch, self._queue = self._queue, {}
            self._queued, self._awaited = trio.Event(), trio.Event()
            try:
                await self._write(list(batch.values()))
            except Refusal as refusal:
                if not self._failing:
                    log.error("%s", refusal)
                self._failing = True
                self._refuse_or_keep(batch, refusal)
            except Exception:
                self._refuse_or_keep(batch, internal_error())
                raise
            else:
                self._failing = False

    async def _write(self, writes: list[_Write]) -> None:
        """Settles each write in order. Raises a `Refusal`, leaving the rest, if the store itself fails."""
        sessions = _merged(write.sessions for write in writes)
        records = _merged(write.records for write in writes)
        spending = [line for write in writes for line in write.spending]
        try:
            await trio.to_thread.run_sync(
                self._store.write, sessions, records, spending, limiter=self._thread
            )
        except Refusal:
            raise
        except Exception as error:
            if len(writes) > 1:
                for write in writes:
                    await self._write([write])
                return
            names, why = one_line(", ".join((*sessions, *records))), one_line(repr(error))
            writes[0].refusal = Refusal(
                f"The store can't hold {names} ({why}). Please report this as a bug.", Code.STORE_FAILED
            )
            log.error("%s", writes[0].refusal)
        for write in writes:
            write.done.set()

    def _refuse_or_keep(self, batch: dict[str | _Write, _Write], cause: Refusal) -> None:
        """Refuses each unfinished write that somebody waits for, and queues the others again."""
        kept: dict[str | _Write, _Write] = {}
        for key, write in batch.items():
            if write.done.is_set():
                continue
            if key is write:
                write.refusal = Refusal(str(cause), cause.code)
                write.done.set()
            elif key not in self._queue:
                kept[key] = write
        self._queue = kept | self._queue
        if kept:
            self._queued.set()


def _merged(changes: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: value for change in changes for key, value in change.items()}
