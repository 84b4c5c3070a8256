"""Moves sessions between the hub and its machines. Every move has the hub at one end, and is led by it.

Out: a session that is to run elsewhere becomes a departure here, and is sent. The machine stores a receipt
with it, and the departure ends by what the machine then says of that receipt.

In: the hub stores that it is *fetching*, has the machine make a departure, takes that over in the write which
marks the fetch as taken, and tells the machine. Each step is taken again after a kill or a broken link.
"""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import trio
from attrs import evolve, frozen

from ...domain.codec import strict_converter
from ...domain.errors import Code, Refusal, as_refusal
from ...domain.failure import Failure
from ...domain.machines import HERE, MachineSettings, Origin
from ...domain.scheduling.parties import party_of
from ...domain.session import commands
from ...domain.session.moving import Bound, NotMoved
from ...domain.session.parts.journey import Journey
from ...domain.session.parts.notes import Topic
from ...domain.session.progress import Noted
from ...domain.session.record import Session
from ...domain.session.state import State
from ...protocol.links import Arrive, Depart, HasArrived, Release
from ...protocol.request import new_id
from ...workspace.carrying.parcels import listed_files, new_parcel
from ..hub import Hub
from ..kernel.locks import KeyedLock
from ..plans.plans import Plans
from ..remotes.fetcher import IN_PASSING, Fetcher
from . import arrivals, packing
from .copies import Copies
from .departures import Departure, Departures
from .link import Link
from .links import Links
from .machine import Machine
from .pipes import Unreachable
from .remote_rows import RemoteRow
from .replicas import Replicas

log = logging.getLogger(__name__)
_PREFIX = "fetch/"
_converter = strict_converter()
# So many sessions that have not begun go in one parcel.
_AT_ONCE = 200
# Seconds before a step is taken again that this machine's own store or disk has failed.
_RETRY = 5.0


@frozen
class Fetch:
    key: str
    machine: str
    session: str
    # Where the user has asked it to go. Without that it is only borrowed, and goes back with its next run.
    to: str | None
    # The ids of its party, once the hub has taken them over.
    taken: tuple[str, ...] = ()
    # Or why it has not, for as long as the machine has yet to be told.
    refusal: Failure | None = None


class Mover:
    def __init__(
        self,
        hub: Hub,
        links: Links,
        replicas: Replicas,
        departures: Departures,
        copies: Copies,
        plans: Plans,
        fetcher: Fetcher,
    ) -> None:
        self._hub = hub
        self._links = links
        self._replicas = replicas
        self._departures = departures
        self._copies = copies
        self._plans = plans
        self._fetcher = fetcher
        stored = (value for key, value in hub.foundation.records.items() if key.startswith(_PREFIX))
        self.fetches = {each["key"]: _converter.structure(each, Fetch) for each in stored}
        # The sessions here that are to go, those that a task is seeing off, and the moves that one is at.
        self.due: set[str] = set()
        self._sending: set[str] = set()
        self._busy_keys: set[str] = set()
        self._turns = KeyedLock()
        # How many requests need each session to stay here.
        self._held: Counter[str] = Counter()
        # Why the latest move of each session was refused.
        self.refusals: dict[str, Refusal] = {}
        for session in hub.directory.sessions.values():
            self._on_change(session.id, session)
        hub.directory.observers.append(self._on_change)
        links.open_moves = lambda name: [key for key, each in departures.by_key.items() if each.to == name]
        links.rows.on_run_ended.append(self._bring_back_if_shared)
        replicas.in_transit = departures.in_transit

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

    def _bring_back_if_shared(self, remote: RemoteRow) -> None:
        """Only the hub can follow what becomes of work on a remote, such as a pull request's CI."""

        async def bring_back() -> None:
            with suppress(Refusal):
                await self.bring_home(remote, None)

        row = remote.row
        if (
            (row.published or row.pull_request)
            and remote.origin
            and row.state is State.IDLE
            and not row.attached
        ):
            self._hub.branches["requests"].start(bring_back)

    def is_moving(self, session_id: str) -> bool:
        """True while there is no telling where to ask for a session that is not here."""
        rows = self._links.rows
        is_fetched = any(each.session == session_id and not each.taken for each in self.fetches.values())
        return is_fetched or session_id in rows.expected or session_id in rows.on_way_home

    @contextmanager
    def holding(self, session_ids: Sequence[str]) -> Iterator[None]:
        """Keeps sessions here, with their parties, even if they have runs that are meant for a machine."""
        self._held += Counter(session_ids)
        try:
            yield
        finally:
            self._held -= Counter(session_ids)
            self._links.changed.announce()

    async def run(self) -> None:
        while not self._hub.closing.is_set():
            change = self._links.changed.next
            for key, departure in self._departures.by_key.items():
                self._go_on(key, departure.to, partial(self._deliver, departure, is_repeated=True))
            for key, fetch in self.fetches.items():
                self._go_on(key, fetch.machine, partial(self._fetch, key))
            self._see_off_due()
            await change.wait()

    def _go_on(self, key: str, name: str | None, step: Callable[[Machine, Link], Awaitable[None]]) -> None:
        machine = self._links.by_name.get(name or "")
        if machine is None or machine.link is None or key in self._busy_keys:
            return
        self._busy_keys.add(key)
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
                    self._busy_keys.remove(key)
                    self._links.changed.announce()

        self._hub.branches["requests"].start(take_step, key)

    def _see_off_due(self) -> None:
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
        unreleased = {each for fetch in self.fetches.values() for each in fetch.taken}
        for (name, *_), members in groups.items():
            try:
                ids = {each.id for each in party_of(members[:_AT_ONCE], sessions)}
            except Refusal:
                # Its departure refuses for the same cause, and says so on its row.
                ids = {each.id for each in members[:_AT_ONCE]}
            if ids.isdisjoint({*self._sending, *self._held, *unreleased, *self._links.rows.on_way_home}):
                self._sending |= ids
                self._go_on(key := new_id(), name, partial(self._send, key, members[:_AT_ONCE], ids))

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
        self.refusals |= {each.id: refusal for each in sessions}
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
        with new_parcel(hub.folders.parcels) as parcel:
            await self._departures.pack(departure, parcel, given)
            await link.send(Arrive(departure.key, replica, variables), parcel)

    async def see_off(self, session_id: str) -> None:
        """Returns once a session that is due has arrived or been refused. Raises `Unreachable` too."""
        sessions, rows = self._hub.directory.sessions, self._links.rows
        while session_id in self.due or session_id in rows.expected:
            name = sessions[session_id].journey.destination if session_id in sessions else None
            machine = self._links.find(name) if name else rows.by_id[session_id].machine
            link = await machine.reach()
            if machine.link is link and (session_id in self.due or session_id in rows.expected):
                await self._links.changed.next.wait()

    async def bring_home(self, remote: RemoteRow, to: str | None) -> None:
        """Returns once a session is here, with its party. `to` is as for `Fetch`."""
        session_id, machine, rows = remote.row.id, remote.machine, self._links.rows
        await self.see_off(session_id)
        if session_id in rows.by_id and rows.by_id[session_id].origin is None:
            raise Refusal(
                f"{session_id} was started on {machine.name} itself, in a repository that is not from here. "
                "Use the board there.",
                Code.WRONG_STATE,
            )
        self.refusals.pop(session_id, None)
        while session_id in rows.by_id and session_id not in self.refusals:
            await machine.reach()
            if session_id in rows.by_id and not self.is_moving(session_id):
                await self._store(Fetch(new_id(), machine.name, session_id, to))
            await self._links.changed.until(lambda: not (machine.link and self.is_moving(session_id)))
        if session_id in rows.by_id:
            raise self.refusals[session_id]

    async def _store(self, fetch: Fetch) -> None:
        self._busy_keys.add(fetch.key)
        self.fetches[fetch.key] = fetch
        try:
            with trio.CancelScope(shield=True):
                await self._hub.persister.save_records({_PREFIX + fetch.key: _converter.unstructure(fetch)})
        except Refusal:
            del self.fetches[fetch.key]
            raise
        finally:
            self._busy_keys.remove(fetch.key)
            self._links.changed.announce()

    async def _fetch(self, key: str, machine: Machine, link: Link) -> None:
        fetch = self.fetches[key]
        if not (fetch.taken or fetch.refusal):
            try:
                async with self._turns[machine.name, self._head_of_party(fetch.session)]:
                    if remote := self._links.rows.by_id.get(fetch.session):
                        await self._take_over(fetch, remote, link)
            except Unreachable:
                raise
            except (Refusal, OSError) as error:
                self.fetches[key] = evolve(self.fetches[key], refusal=Failure.of(as_refusal(error)))
        fetch = self.fetches[key]
        if remarks := await link.ask(Release(key, bool(fetch.taken))):
            with suppress(Refusal):
                await self._hub.router.ask(
                    fetch.session, Noted(Topic.MOVE, f"On {machine.name}: {' '.join(remarks)}")
                )
        await self._forget_fetch(key)
        if fetch.refusal and not fetch.taken:
            self.refusals[fetch.session] = fetch.refusal.as_refusal()

    def _head_of_party(self, session_id: str) -> object:
        """Returns what the sessions of a party on a machine have in common, as far as their rows tell."""
        rows = self._hub.feed.rows
        row = rows.get(session_id)
        while row and row.parent in rows:
            row = rows[row.parent]
        return row and (row.worktree.path if row.worktree else row.id)

    async def give_up_on(self, name: str) -> None:
        """Ends the moves to and from a machine that is being forgotten. What was bound for it is stopped."""
        departures = [each for each in self._departures.by_key.values() if each.to == name]
        fetches = [key for key, each in self.fetches.items() if each.machine == name]
        await self._links.changed.until(
            lambda: self._busy_keys.isdisjoint((*fetches, *(each.key for each in departures)))
        )
        for key in self.fetches.keys() & fetches:
            await self._forget_fetch(key)
        for departure in (each for each in departures if each.key in self._departures.by_key):
            # The machine may have taken them over, so they must not go on here by themselves.
            with self._departures.parking(departure.sessions):
                await self._departures.call_off(departure)
                for session in (each for each in departure.sessions if each.mid_run):
                    await self._hub.router.ask(session.id, commands.Stop())
        for session in list(self._hub.directory.sessions.values()):
            if name in (session.journey.place, session.journey.bound_for):
                if session.run and session.journey.place:
                    await self._hub.router.ask(session.id, commands.Stop())
                await self._hub.router.ask(session.id, Bound(None))

    async def _forget_fetch(self, key: str) -> None:
        await self._hub.persister.save_records({_PREFIX + key: None})
        del self.fetches[key]

    async def _take_over(self, fetch: Fetch, remote: RemoteRow, link: Link) -> None:
        hub, rows, origin = self._hub, self._links.rows, remote.origin
        assert origin

        def journey_of(session: Session) -> Journey:
            if fetch.to == HERE:
                return Journey()
            name = Path(session.work.checkout or "").name
            brought = tuple(listed_files(parcel / "luggage" / name / "loose")) if name else ()
            return Journey(place=fetch.machine, bound_for=fetch.to, brought=brought)

        await self._replicas.give(remote.machine, link, remote.row.project, if_branches_moved=True)
        with new_parcel(hub.folders.parcels) as parcel:
            await link.fetch(Depart(fetch.key, fetch.session, may_pause=fetch.to is not None), parcel)
            ids = packing.ids_of_sessions_in(parcel)
            receipt = {_PREFIX + fetch.key: _converter.unstructure(evolve(fetch, taken=tuple(ids)))}
            rows.on_way_home |= ids
            try:
                await self._copies.until_none_is_written(ids)
                await arrivals.take_in(
                    hub, self._links, self._plans, parcel, origin, hub.environments.of, journey_of, receipt
                )
            finally:
                if fetch.session in hub.directory.sessions:
                    self.fetches[fetch.key] = evolve(fetch, taken=tuple(ids))
                rows.on_way_home -= ids
        for session_id in ids:
            await self._copies.drop(session_id)
