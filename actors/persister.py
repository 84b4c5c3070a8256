"""The only writer of the store. Changes that pile up share one commit."""

import logging
import sqlite3
from typing import Any

import trio
from attrs import Factory, define

from ..domain.errors import Refusal
from ..domain.session import Session
from ..persistence.store import Store

log = logging.getLogger(__name__)

# How long a change that nobody waits for may wait for company, or after a failed write.
_LINGER = 0.25
_RETRY = 2.0


@define
class _Batch:
    changes: dict[str, Session | None] = Factory(dict)
    # Every record is waited for.
    records: dict[str, Any] = Factory(dict)
    awaited: set[str] = Factory(set)
    opened: trio.Event = Factory(trio.Event)
    urgent: trio.Event = Factory(trio.Event)
    written: trio.Event = Factory(trio.Event)
    error: str | None = None


class Persister:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._batch = _Batch()
        self._failing = False

    def save_soon(self, session: Session) -> None:
        self._batch.changes[session.id] = session
        self._batch.opened.set()

    async def save(self, session: Session) -> None:
        """Returns once the session is on disk."""
        await self._commit({session.id: session})

    async def save_or_retry(self, session: Session) -> None:
        try:
            await self.save(session)
        except Refusal:
            self.save_soon(session)

    async def delete(self, session_id: str) -> None:
        await self._commit({session_id: None})

    async def save_records(self, records: dict[str, Any]) -> None:
        self._batch.records.update(records)
        await self._commit({})

    async def flush(self) -> None:
        await self._commit({})

    async def _commit(self, changes: dict[str, Session | None]) -> None:
        batch = self._batch
        batch.changes.update(changes)
        batch.awaited.update(changes)
        batch.opened.set()
        batch.urgent.set()
        await batch.written.wait()
        if batch.error:
            raise Refusal(
                f"The store can't be written ({batch.error}). Free some disk space, then try again."
            )

    async def run(self) -> None:
        while True:
            batch = self._batch
            await batch.opened.wait()
            with trio.move_on_after(_RETRY if self._failing else _LINGER):
                await batch.urgent.wait()
            self._batch = _Batch()
            try:
                await trio.to_thread.run_sync(self._store.write, batch.changes, batch.records)
            except sqlite3.Error as error:
                if not self._failing:
                    log.error("The store can't be written: %s", error)
                batch.error = str(error)
                # What was waited for is refused; the rest happened, and is tried again.
                kept = {key: value for key, value in batch.changes.items() if key not in batch.awaited}
                self._batch.changes = kept | self._batch.changes
                self._batch.opened.set()
            self._failing = batch.error is not None
            batch.written.set()
