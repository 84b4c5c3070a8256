"""Decides when the rows of one repository are compared with their targets. The comparer does that.

A client that asks about rows has them compared at once. Otherwise it is done in rounds, one row at a time,
and a round waits for the target to come to rest, so that a run of landings costs one round and not one each.
"""

import math
from collections.abc import Callable

import trio

from ....domain.repository import watching
from ....domain.session.record import Session
from ...kernel.broadcast import Broadcast
from .comparer import Comparer

# Seconds between two looks at the branches, and for which a target must stay put before a round begins.
LOOK_INTERVAL = 1.0
# Seconds between rounds while the merge queue is at work, which comes first.
ROUND_INTERVAL_WHILE_MERGING = 30.0
# The fewest seconds between two comparisons of a session that is running.
RUNNING_INTERVAL = 5.0
# How long a client waits for rows to be brought up to date. It is then given them as they stand.
PATIENCE = 2.0


class Watcher:
    def __init__(self, comparer: Comparer, has_viewers: Callable[[], bool]) -> None:
        self._comparer = comparer
        self._has_viewers = has_viewers
        self._sessions: dict[str, Session] = {}
        self._in_queue: set[str] = set()
        # The rows that have changed since the last look, those that it found due, and those asked about.
        self._changed: set[str] = set()
        self._due: set[str] = set()
        self._wanted: dict[str, None] = {}
        self._compared_at: dict[str, float] = {}
        self._last_move = self._last_round = -math.inf
        self._looks_asked = self._looks_done = 0
        # When the comparison that is under way began, and whether the one before took too long to wait for.
        self._comparing_since = math.inf
        self._is_slow = False
        # The first tells `run` that there is something to do, and the second tells clients that it was done.
        self._stirred = Broadcast()
        self._progressed = Broadcast()

    def note(self, session: Session, *, is_in_queue: bool) -> None:
        """Takes a watched session as it is now."""
        before, self._sessions[session.id] = self._sessions.get(session.id), session
        was_in_queue = session.id in self._in_queue
        if before and was_in_queue == is_in_queue and watching.standing(before) == watching.standing(session):
            return
        if is_in_queue and not self._in_queue:
            self._last_round = trio.current_time()
        if is_in_queue:
            self._in_queue.add(session.id)
            self._due.discard(session.id)
        else:
            self._in_queue.discard(session.id)
        self._comparer.watch(session)
        self._changed.add(session.id)
        self._stirred.announce()

    def forget(self, session_id: str) -> None:
        del self._sessions[session_id]
        self._compared_at.pop(session_id, None)
        for ids in (self._in_queue, self._changed, self._due):
            ids.discard(session_id)
        self._wanted.pop(session_id, None)
        self._stirred.announce()
        self._progressed.announce()

    def look_soon(self) -> None:
        self._stirred.announce()

    async def catch_up(self, session_id: str | None = None) -> None:
        """Waits a moment for one row, or all, to be brought up to date, unless the repository is slow."""
        # Or a script that polls the list would have every row compared after every landing.
        if session_id is None and self._in_queue:
            return
        self._looks_asked += 1
        look = self._looks_asked
        self._stirred.announce()
        patience = 0 if self._is_slow else PATIENCE
        deadline = min(trio.current_time(), self._comparing_since) + patience
        with trio.move_on_at(deadline):
            await self._progressed.until(lambda: self._looks_done >= look or not self._sessions)
            asked = self._due & {session_id} if session_id else self._due
            wanted = {each for each in asked if self._comparer.is_worth_waiting_for(self._sessions[each])}
            self._wanted = dict.fromkeys([*(self._wanted.keys() - wanted), *wanted])
            self._stirred.announce()
            await self._progressed.until(lambda: wanted.isdisjoint(self._wanted))

    async def verify_merged(self, session_id: str) -> None:
        """Looks for one row's merge in its target now, without waiting for any other row's comparison."""
        await self._comparer.follow_landing(session_id)

    async def run(self) -> None:
        """Returns when no row is left to watch."""
        await self._pause()
        while self._sessions:
            await self._look()
            if session_id := self._next_to_compare():
                await self._compare(session_id)
            else:
                await self._pause()

    async def _pause(self) -> None:
        """Returns when it is time for the next look. With nothing to do and no viewer, it sets no timer."""

        def is_urgent() -> bool:
            return self._looks_asked > self._looks_done or bool(self._wanted) or not self._sessions

        await self._stirred.until(lambda: is_urgent() or self._changed or self._due or self._has_viewers())
        with trio.move_on_after(LOOK_INTERVAL):
            await self._stirred.until(is_urgent)

    async def _look(self) -> None:
        """Finds out which rows are due."""
        look, moves = self._looks_asked, self._comparer.target_moves
        if self._sessions and await self._comparer.read_branches(self._sessions.keys()):
            self._changed.update(self._sessions)
        if self._comparer.target_moves != moves:
            self._last_move = trio.current_time()
        changed, self._changed = self._changed, set()
        # The queue looks at its own rows, and may be changing their worktrees.
        due = await self._comparer.due_among([self._sessions[each] for each in changed - self._in_queue])
        self._due -= changed
        self._due.update(each for each in due - self._in_queue if each in self._sessions)
        self._wanted = {each: None for each in self._wanted if self._can_be_compared(each)}
        self._looks_done = look
        self._progressed.announce()

    def _can_be_compared(self, session_id: str) -> bool:
        return session_id in self._due and not self._comparer.must_wait(self._sessions[session_id])

    def _next_to_compare(self) -> str | None:
        if self._wanted:
            # The latest first, so that `show` does not wait behind the rows of a long listing.
            return next(reversed(self._wanted))
        now = trio.current_time()
        if now < self._last_move + LOOK_INTERVAL:
            return None
        if self._in_queue and now < self._last_round + ROUND_INTERVAL_WHILE_MERGING:
            return None
        for session_id in filter(self._can_be_compared, self._due):
            compared_at = self._compared_at.get(session_id, -math.inf)
            if not self._sessions[session_id].run or now >= compared_at + RUNNING_INTERVAL:
                return session_id
        self._last_round = now
        return None

    async def _compare(self, session_id: str) -> None:
        self._due.discard(session_id)
        self._comparing_since = self._compared_at[session_id] = trio.current_time()
        try:
            await self._comparer.compare(self._sessions[session_id])
        finally:
            self._is_slow = trio.current_time() > self._comparing_since + PATIENCE
            self._comparing_since = math.inf
            self._wanted.pop(session_id, None)
            self._progressed.announce()
