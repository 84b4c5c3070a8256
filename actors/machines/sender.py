"""Moves sessions from the hub to its machines.

A session that is to run elsewhere becomes a departure here, and is sent. The machine stores a receipt
with it,
and the departure ends by what the machine then says of that receipt. So it can be sent again after a kill or
a broken link.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from ...domain.errors import Refusal, as_refusal
from ...domain.machines import MachineSettings, Origin
from ...domain.scheduling.parties import party_of
from ...domain.session import commands
from ...domain.session.moving import Bound, NotMoved
from ...domain.session.record import Session
from ...protocol.links import Arrive, HasArrived
from ...protocol.request import new_id
from ...workspace.carrying.parcels import new_parcel
from ..hub import Hub
from ..remotes.fetcher import IN_PASSING, Fetcher
from . import packing
from .departures import Departure, Departures
from .link import Link
from .links import Links
from .machine import Machine
from .move_steps import MoveSteps
from .pipes import Unreachable
from .replicas import Replicas

# So many sessions that have not begun go in one parcel.
_AT_ONCE = 200


class Sender:
    def __init__(
        self,
        hub: Hub,
        links: Links,
        steps: MoveSteps,
        replicas: Replicas,
        departures: Departures,
        fetcher: Fetcher,
    ) -> None:
        self._hub = hub
        self._links = links
        self._steps = steps
        self._replicas = replicas
        self._departures = departures
        self._fetcher = fetcher
        # The sessions here that are to go, and those that a task is seeing off.
        self.due: set[str] = set()
        self._sending: set[str] = set()
        # How many requests need each session to stay here.
        self._held: Counter[str] = Counter()
        for session in hub.directory.sessions.values():
            self._on_change(session.id, session)
        hub.directory.observers.append(self._on_change)
        replicas.in_transit = departures.in_transit

    def go_on(self, unreleased: Collection[str]) -> None:
        """Does what is due. The `unreleased` sessions have come home, unknown to their machines."""
        for key, departure in self._departures.by_key.items():
            self._steps.go_on(key, departure.to, partial(self._deliver, departure, is_repeated=True))
        self._see_off_due(unreleased)

    def _on_change(self, session_id: str, session: Session | None) -> None:
        wait = session.run.wait if session and session.run else None
        if session and (
            session.journey.bound_for or (session.journey.place and wait and wait.kind == "machine")
        ):
            if session_id not in self.due:
                self.due.add(session_id)
                self._links.changed.announce()
        elif session_id in self.due:
            self.due.remove(session_id)
            self._links.changed.announce()

    @contextmanager
    def holding(self, session_ids: Sequence[str]) -> Iterator[None]:
        """Keeps sessions here, with their parties, even if they have runs that are meant for a machine."""
        self._held += Counter(session_ids)
        try:
            yield
        finally:
            self._held -= Counter(session_ids)
            self._links.changed.announce()

    def _see_off_due(self, unreleased: Collection[str]) -> None:
        """Begins a move for each party that is due. Those that have not begun go together, in their order."""
        sessions, groups = self._hub.directory.sessions, defaultdict(list)
        for session in sorted(
            map(sessions.__getitem__, self.due - self._sending), key=lambda each: each.created_at
        ):
            machine = self._links.by_name.get(session.journey.destination or "")
            if machine and machine.record.is_stopped and session.id not in self._hub.leaving:
                machine.want()
            if machine and machine.link:
                is_fresh = not (session.has_run or session.family.lineage or session.family.after)
                source = session.work.worktree.source if session.work.worktree else None
                groups[machine.name, source, None if is_fresh else session.id].append(session)
        for (name, *_), members in groups.items():
            try:
                ids = {each.id for each in party_of(members[:_AT_ONCE], sessions)}
            except Refusal:
                # Its departure refuses for the same cause, and says so on its row.
                ids = {each.id for each in members[:_AT_ONCE]}
            if ids.isdisjoint({*self._sending, *self._held, *unreleased, *self._links.rows.on_way_home}):
                self._sending |= ids
                self._steps.go_on(key := new_id(), name, partial(self._send, key, members[:_AT_ONCE], ids))

    async def _send(
        self, key: str, members: Sequence[Session], ids: set[str], machine: Machine, link: Link
    ) -> None:
        try:
            crossing = machine.settings.files if machine.settings else ()
            departure = await self._departures.begin(key, members, machine.name, crossing, may_pause=True)
        except (Refusal, OSError) as error:
            await self._keep_here(members, machine, error)
            return
        finally:
            self._sending -= ids
        await self._deliver(departure, machine, link, is_repeated=False)

    async def _deliver(
        self, departure: Departure, machine: Machine, link: Link, *, is_repeated: bool
    ) -> None:
        fault: Exception = Refusal("It did not take them over.")
        if not (is_repeated and await link.ask(HasArrived(departure.key))):
            try:
                await self._hand_over(departure, machine, link)
            except Unreachable:
                raise
            except (Refusal, OSError) as error:
                fault = error
            if not await link.ask(HasArrived(departure.key)):
                with self.holding([each.id for each in departure.sessions]):
                    await self._departures.call_off(departure)
                    return await self._keep_here(departure.sessions, machine, fault)
        self._hub.foundation.warnings += await self._departures.finish(departure)
        return None

    async def _keep_here(self, sessions: Sequence[Session], machine: Machine, fault: Exception) -> None:
        cause = as_refusal(fault)
        refusal = Refusal(f"It could not go to {machine.name}. {str(cause).rstrip('.')}.", cause.code)
        self._steps.refusals |= {each.id: refusal for each in sessions}
        for session in (each for each in sessions if each.id in self._hub.directory.sessions):
            await self._hub.router.ask(session.id, NotMoved(str(refusal)))

    async def _hand_over(self, departure: Departure, machine: Machine, link: Link) -> None:
        hub, sessions = self._hub, departure.sessions
        origin = Origin(packing.users_checkouts(hub, sessions)[0], sessions[0].work.project)
        works = [each.work for each in sessions]
        targets = [each.worktree.target for each in works if each.worktree and each.worktree.target.remote]
        await self._fetcher.fetch(
            origin.project, targets, hub.environments.of(sessions[0].id).variables, patience=IN_PASSING
        )
        subfolders = {os.path.relpath(each.cwd, each.checkout) for each in works if each.checkout}
        replica = await self._replicas.path_for(machine, link, origin, subfolders)
        given, settings = (
            await self._replicas.give(machine, link, replica),
            machine.settings or MachineSettings(machine.name),
        )
        variables = {
            each.id: settings.variables_from(hub.environments.of(each.id).variables) for each in sessions
        }
        folders = (origin.source, origin.project, *map(str, (hub.folders.root, *hub.trees.all)))
        with new_parcel(hub.folders.parcels) as parcel:
            await self._departures.pack(departure, parcel, given)
            await link.send(Arrive(departure.key, replica, variables, folders), parcel)

    async def see_off(self, session_id: str) -> None:
        """Returns once a session that is due has arrived or been refused. Raises `Unreachable` too."""
        sessions, rows = self._hub.directory.sessions, self._links.rows
        while session_id in self.due or session_id in rows.expected:
            name = sessions[session_id].journey.destination if session_id in sessions else None
            machine = self._links.find(name) if name else rows.by_id[session_id].machine
            link = await machine.reach()
            if machine.link is link and (session_id in self.due or session_id in rows.expected):
                await self._links.changed.next.wait()

    async def give_up_on(self, name: str) -> None:
        """Keeps here what was bound for a machine that is being forgotten, and stops it."""
        departures = [each for each in self._departures.by_key.values() if each.to == name]
        await self._links.changed.until(
            lambda: self._steps.busy_keys.isdisjoint(each.key for each in departures)
        )
        for departure in (each for each in departures if each.key in self._departures.by_key):
            await self._departures.call_off_unknown(departure)
        for session in list(self._hub.directory.sessions.values()):
            if name in (session.journey.place, session.journey.bound_for):
                if session.run and session.journey.place:
                    await self._hub.router.ask(session.id, commands.Stop())
                await self._hub.router.ask(session.id, Bound(None))
