"""Knows how much room each machine has, and places the sessions that may run on any."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from weakref import WeakKeyDictionary

import trio
from attrs import evolve

from ...domain.errors import Refusal
from ...domain.machines import HERE
from ...domain.policy import Settings
from ...domain.rows.row import Row
from ...domain.scheduling import fencing, spreading
from ...domain.scheduling.spreading import Room
from ...domain.session.moving import PlacedAnew
from ...domain.session.record import Session
from ...protocol.links import MeasureRoom, RoomJson
from ...workspace.confinement import bubblewrap
from ..hub import Hub
from ..roster import memory
from .link import Link
from .links import Links
from .machine import Machine

# Seconds for which a measure of a machine's memory will do, and that a placing waits for new ones.
_FRESH, _PATIENCE = 5.0, 3.0


def room_here(hub: Hub) -> RoomJson:
    running, spare = sum(each.holds_slot for each in hub.directory.active.values()), memory.to_spare()
    return {"slots": spreading.slots_for(hub.settings.current.max_running, running, spare), "memory": spare}


class Rooms:
    def __init__(self, hub: Hub, links: Links) -> None:
        self._hub = hub
        self._links = links
        # The last measure over each link, and when it was taken.
        self._measures: WeakKeyDictionary[Link, tuple[RoomJson, float]] = WeakKeyDictionary()
        # The sessions that have been placed, and are not on the board yet.
        self._promised: Counter[str] = Counter()
        hub.placing, hub.slots_elsewhere = self.placing, self._slots_elsewhere
        links.on_failure.append(self._on_failure)

    @asynccontextmanager
    async def placing(self, groups: Sequence[Sequence[Session]]) -> AsyncIterator[None]:
        """Gives each group of new sessions a machine. They are to be put on the board within the block."""
        rooms, promised = await self._rooms(), Counter[str]()
        for group in groups:
            name = spreading.take_room(
                rooms, must_confine=any(map(_must_be_confined, group)), tasks=len(group)
            )
            promised[name] += len(group)
            for session in group:
                session.journey = evolve(
                    session.journey, place=None if name == HERE else name, may_roam=len(group) == 1
                )
        self._promised += promised
        try:
            yield
        finally:
            self._promised -= promised

    def _on_failure(self, machine: Machine, _: str) -> None:
        journeys = {each.id: each.journey for each in self._hub.directory.active.values()}
        if stranded := [
            key for key, each in journeys.items() if each.may_roam and each.place == machine.name
        ]:
            self._hub.branches["requests"].start(partial(self._place_anew, stranded))

    async def _place_anew(self, session_ids: Sequence[str]) -> None:
        rooms = await self._rooms()
        for session in filter(None, map(self._hub.directory.sessions.get, session_ids)):
            name = spreading.take_room(rooms, must_confine=_must_be_confined(session))
            with suppress(Refusal):
                await self._hub.router.ask(session.id, PlacedAnew(name))

    async def roomiest_for(self, row: Row) -> str:
        rooms = await self._rooms()
        for room in rooms:
            room.busy -= room.machine == (row.machine or HERE) and not row.state.settled
        return spreading.take_room(rooms, must_confine=row.sandbox)

    def _slots_elsewhere(self) -> int:
        return sum(self._slots_of(each) for each in self._links.by_name.values() if _takes_work(each))

    async def _rooms(self) -> list[Room]:
        hub, machines = self._hub, self._links.by_name.values()
        due = [each for each in machines if not self._is_fresh(each)]
        with trio.move_on_after(_PATIENCE):
            async with trio.open_nursery() as nursery:
                for machine in due:
                    nursery.start_soon(self._measure, machine)
        unanswered = {each for each in due if not self._is_fresh(each)}
        why_unconfined = await trio.to_thread.run_sync(
            bubblewrap.why_not, hub.foundation.environment.variables
        )
        unsettled = (each for each in hub.directory.active.values() if each.run and not each.state.settled)
        busy, here = (
            self._promised + Counter(each.journey.destination or HERE for each in unsettled),
            room_here(hub),
        )
        rooms = [Room(HERE, here["slots"], busy[HERE], here["memory"], True, not why_unconfined)]
        for machine in filter(_takes_work, machines):
            link, name = machine.link, machine.name
            # One that has not answered is frozen.
            if link is None or (link in self._measures and machine not in unanswered):
                spare, is_ready = (
                    (self._measures[link][0]["memory"], not link.greeting["is_clerk"]) if link else (0, False)
                )
                sessions = busy[name] + len(self._links.rows.unsettled[name])
                rooms.append(
                    Room(
                        name,
                        self._slots_of(machine),
                        sessions,
                        spare,
                        is_ready,
                        not machine.record.why_unconfined,
                    )
                )
        return rooms

    def _is_fresh(self, machine: Machine) -> bool:
        measure = self._measures.get(machine.link) if machine.link else None
        return measure is not None and trio.current_time() < measure[1] + _FRESH

    async def _measure(self, machine: Machine) -> None:
        with suppress(Refusal):
            link = await machine.reach(in_passing=True)
            self._measures[link] = await link.ask(MeasureRoom()), trio.current_time()

    def _slots_of(self, machine: Machine) -> int:
        if machine.link and (measure := self._measures.get(machine.link)):
            return measure[0]["slots"]
        return (machine.settings and machine.settings.max_running) or Settings().max_running


def _must_be_confined(session: Session) -> bool:
    return bool(session.sandbox or fencing.wish_of(session))


def _takes_work(machine: Machine) -> bool:
    """True if it is linked, or is a pod that has run before and will be started for the purpose."""
    return bool(machine.link or (machine.record.is_resting and machine.record.identity))
