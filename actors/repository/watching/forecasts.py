"""Decides when a target's ready work is checked ahead, and knows for how long the result holds.

A forecast is stored with its *basis*: the branches, the repository's commands and each ready row's facts.
Rows show it exactly while that is as things stand. Nothing here polls: the watchers bring the news of git.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import cattrs
import trio
from attrs import Factory, define, frozen

from ....domain.codec import strict_converter
from ....domain.errors import Code, Refusal
from ....domain.repository.forecasting import MOST_ROWS, Forecasting
from ....domain.repository.watching import Tips
from ....domain.rows.badges import is_queued
from ....domain.rows.groups import board_order, is_ready
from ....domain.rows.row import Row
from ....domain.session.parts.landing import Forecast
from ....domain.session.record import Session
from ....domain.session.work import EditedByHand
from ....domain.worktree import Target
from ....protocol.request import new_id
from ....workspace.publishing import committing
from ....workspace.runner import Git
from ...hub import Hub
from ...kernel.broadcast import Broadcast
from ...kernel.git_threads import run_git
from ..repositories import Repositories

# For so many seconds the ready work must stay as it is. While sessions are at work, more is likely to come.
SETTLE_SECONDS, SETTLE_SECONDS_WHILE_BUSY = 3.0, 120.0
# Seconds that a client waits for rows to be looked at for edits.
_PATIENCE = 0.5
# Begins the key of each target's record in the store.
_PREFIX = "forecast/"
_converter = strict_converter()


@frozen
class _Made:
    # By the id of each session that was ready.
    basis: dict[str, str] = Factory(dict)
    found: dict[str, Forecast] = Factory(dict)
    fingerprints: dict[str, str | None] = Factory(dict)


@define(eq=False)
class _Queue:
    """The work that is ready for one target."""

    project: str
    target: str
    made: _Made
    basis: dict[str, str] = Factory(dict)
    holds: bool = False
    is_followed: bool = False
    changed: Broadcast = Factory(Broadcast)

    @property
    def key(self) -> str:
        return f"{_PREFIX}{self.project}:{self.target}"


class Forecasts:
    """Its `on_change` must observe the directory, after the rows have been published."""

    def __init__(self, hub: Hub, repositories: Callable[[], Repositories]) -> None:
        self._hub = hub
        self._repositories = repositories
        # Each is told the ids of the sessions whose forecast has changed.
        self.observers: list[Callable[[Iterable[str]], None]] = []
        self._queues: dict[tuple[str, str], _Queue] = {}
        self._queue_of: dict[str, _Queue] = {}
        # For each repository that has been looked at: its branches, and its check and set-up.
        self._seen: dict[str, tuple[Tips, str]] = {}
        # The sessions whose files are being compared with their forecast's.
        self._looking_at: set[str] = set()
        self._looked = Broadcast()

    def of(self, session_id: str) -> Forecast | None:
        queue = self._queue_of.get(session_id)
        return queue.made.found.get(session_id) if queue and queue.holds else None

    def suspects_for(self, project: str, target: Target) -> list[str]:
        """Returns the sessions that failed their check in the latest forecast, however old that is."""
        queue = self._queues.get((project, target.ref))
        return [key for key, each in queue.made.found.items() if each.status == "fails"] if queue else []

    async def look_for_edits(self, session_ids: Iterable[str] | None = None) -> None:
        """Has a forecast withdrawn if somebody has edited its files by hand. It waits a moment at most."""
        wanted = [each for each in (self._queue_of if session_ids is None else session_ids) if self.of(each)]
        if new := [each for each in wanted if each not in self._looking_at]:
            self._looking_at.update(new)
            self._hub.branches["requests"].start(partial(self._look_at, new))
        with trio.move_on_after(_PATIENCE):
            await self._looked.until(lambda: self._looking_at.isdisjoint(wanted))

    async def _look_at(self, session_ids: list[str]) -> None:
        try:
            for session_id in session_ids:
                with suppress(Refusal, OSError):
                    if await self._is_edited(session_id):
                        await self._hub.router.ask(session_id, EditedByHand())
        finally:
            self._looking_at.difference_update(session_ids)
            self._looked.announce()

    async def _is_edited(self, session_id: str) -> bool:
        session, queue = self._hub.directory.find(session_id), self._queue_of.get(session_id)
        made, worktree = queue and queue.made, session.work.worktree
        if not (made and worktree and session_id in made.fingerprints and self.of(session_id)):
            return False
        git = Git(session.work.project, self._hub.environments.of(session_id).variables)
        is_other = await run_git(committing.fingerprint, git, worktree) != made.fingerprints[session_id]
        return is_other and self.of(session_id) is not None

    def note_repository(self, project: str, tips: Tips, commands: str, session_ids: Iterable[str]) -> None:
        self._seen[project] = tips, commands
        self.on_queue_change(session_ids)

    def on_queue_change(self, session_ids: Iterable[str]) -> None:
        sessions = self._hub.directory.sessions
        self._settle({queue for each in session_ids for queue in self._note(each, sessions.get(each))})

    def on_change(self, session_id: str, session: Session | None) -> None:
        self._settle(self._note(session_id, session))

    def _note(self, session_id: str, session: Session | None) -> set[_Queue]:
        """Returns the queues whose basis has changed."""
        before, facts = self._queue_of.get(session_id), session and self._facts_of(session)
        after = self._queue_for(session) if session and facts else None
        if before is after and (after is None or after.basis[session_id] == facts):
            return set()
        if before:
            del before.basis[session_id], self._queue_of[session_id]
        if after and facts:
            after.basis[session_id], self._queue_of[session_id] = facts, after
        return set(filter(None, (before, after)))

    def _facts_of(self, session: Session) -> str | None:
        worktree, seen = session.work.worktree, self._seen.get(session.work.project)
        facts = worktree and seen and _own_facts(session, self._hub.feed.rows[session.id])
        if not (worktree and seen and facts):
            return None
        tips, commands = seen
        return f"{facts} {tips.get(worktree.target.ref)} {tips.get(Target(worktree.branch).ref)} {commands}"

    def _queue_for(self, session: Session) -> _Queue:
        assert session.work.worktree
        key = session.work.project, session.work.worktree.target.ref
        if key not in self._queues:
            queue = self._queues[key] = _Queue(*key, _Made())
            queue.made = _made_from(self._hub.foundation.records.get(queue.key))
        return self._queues[key]

    def _settle(self, queues: Iterable[_Queue]) -> None:
        for queue in queues:
            held, queue.holds = queue.holds, queue.basis == queue.made.basis
            if held or queue.holds:
                self._announce(queue.made.found)
            queue.changed.announce()
            if not (queue.holds or queue.is_followed):
                queue.is_followed = True
                self._hub.branches["watchers"].start(partial(self._follow, queue), queue.project)

    def _announce(self, session_ids: Iterable[str]) -> None:
        for observer in self.observers:
            observer(session_ids)

    async def _follow(self, queue: _Queue) -> None:
        """Returns once the forecast holds."""
        while not queue.holds:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_cancel_after, queue.changed.next.wait, nursery.cancel_scope)
                nursery.start_soon(_cancel_after, self._until_switched, nursery.cancel_scope)
                await self._renew(queue)
                nursery.cancel_scope.cancel()
        queue.is_followed = False

    async def _until_switched(self) -> None:
        settings, before = self._hub.settings, self._hub.settings.current.forecast
        await self._hub.directory.standing_changed.until(lambda: settings.current.forecast != before)

    async def _renew(self, queue: _Queue) -> None:
        made = _Made(basis := dict(queue.basis))
        await self._until_settled(queue.project)
        if members := self._members(basis):
            first = self._hub.directory.sessions[members[0]]
            assert first.work.worktree
            forecasting = Forecasting(
                id=new_id(),
                session=first.id,
                worktree=first.work.worktree,
                members=tuple(members),
                suspects=tuple(self.suspects_for(queue.project, first.work.worktree.target)),
            )
            try:
                ended = await self._repositories().while_awaited(first, forecasting)
                made = _Made(basis, self._with_sharers(ended.found, basis), ended.fingerprints)
            except Refusal as refusal:
                # Anything else would only fail again, and a merge would name the cause.
                if refusal.code is Code.INTERRUPTED:
                    return
        if queue.basis == basis:
            queue.made, queue.holds = made, True
            self._announce(made.found)
            with suppress(Refusal), trio.CancelScope(shield=True):
                record = _converter.unstructure(queue.made) if basis else None
                await self._hub.persister.save_records({queue.key: record})

    async def _until_settled(self, project: str) -> None:
        directory, began = self._hub.directory, trio.current_time()

        def is_busy() -> bool:
            return bool(self._hub.check_slots.running) or any(
                each.holds_slot for each in directory.active.values()
            )

        def may_begin() -> bool:
            return self._hub.settings.current.forecast and not self._repositories().is_landing(project)

        await trio.sleep(SETTLE_SECONDS)
        with trio.move_on_at(began + SETTLE_SECONDS_WHILE_BUSY):
            await directory.changed.until(lambda: not is_busy())
        await directory.changed.until(may_begin)

    def _members(self, basis: Mapping[str, str]) -> list[str]:
        """Returns a row for each worktree, in the list's order. Of rivals only one can land, so none is."""
        rows = sorted((self._hub.feed.rows[each] for each in basis), key=board_order)
        lone = (row for row in rows if not (row.attempt and basis.keys() & row.attempt.rivals))
        # The first step of a chain has the checks of the later ones too.
        by_worktree = {row.worktree and row.worktree.path: row.id for row in lone}
        return list(by_worktree.values())[:MOST_ROWS]

    def _with_sharers(self, found: Mapping[str, Forecast], basis: Mapping[str, str]) -> dict[str, Forecast]:
        sessions = self._hub.directory.sessions
        checkouts = {each: sessions[each].work.checkout for each in basis if each in sessions}
        by_checkout = {checkouts.get(each): forecast for each, forecast in found.items()}
        return {
            each: by_checkout[checkout] for each, checkout in checkouts.items() if checkout in by_checkout
        }


def _own_facts(session: Session, row: Row) -> str | None:
    """Returns all of a session that its forecast rests on, or None if it is to have none.

    A stranger's code is never run unasked, and a machine's work is landed by its hub.
    """
    work = session.work
    if not is_ready(row) or is_queued(row) or row.archived or row.mid_run or row.machine or work.unmeasured:
        return None
    if work.is_strangers or work.is_in_replica or not (work.worktree and work.worktree.target):
        return None
    return repr(
        (session.comparison.edits, work.base, session.launch.check, row.sandbox, row.fenced, row.pinned)
    )


async def _cancel_after(wait: Callable[[], Awaitable[None]], scope: trio.CancelScope) -> None:
    await wait()
    scope.cancel()


def _made_from(record: Any) -> _Made:
    with suppress(cattrs.BaseValidationError, TypeError):
        return _converter.structure(record or {}, _Made)
    return _Made()
