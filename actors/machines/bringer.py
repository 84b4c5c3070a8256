"""Moves sessions from machines to the hub.

The hub stores that it is *fetching*, has the machine make a departure, takes that over in the write which
marks the fetch as taken, and tells the machine. Each step is taken again after a kill or a broken link.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attrs import evolve, frozen

from ...domain.codec import strict_converter
from ...domain.errors import Code, Refusal, as_refusal
from ...domain.failure import Failure
from ...domain.machines import HERE
from ...domain.session.parts.journey import Journey
from ...domain.session.parts.notes import Topic
from ...domain.session.progress import Noted
from ...domain.session.record import Session
from ...domain.session.state import State
from ...protocol.links import Depart, Release
from ...protocol.request import new_id
from ...workspace.carrying.parcels import listed_files, new_parcel
from ..hub import Hub
from ..kernel.locks import KeyedLock
from ..plans.plans import Plans
from . import arrivals, packing
from .copies import Copies
from .link import Link
from .links import Links
from .machine import Machine
from .move_steps import MoveSteps
from .pipes import Unreachable
from .remote_rows import RemoteRow
from .replicas import Replicas
from .sender import Sender

_PREFIX = "fetch/"
_converter = strict_converter()


@frozen
class Fetch:
    key: str
    machine: str
    session: str
    # Where the user has asked it to go. Without that it is only borrowed, and goes back with its next run.
    to: str | None
    # Whether a run is paused for it. Otherwise a session that has one is refused.
    may_pause: bool = False
    # The ids of its party, once the hub has taken them over.
    taken: tuple[str, ...] = ()
    # Or why it has not, for as long as the machine has yet to be told.
    refusal: Failure | None = None


class Bringer:
    def __init__(
        self,
        hub: Hub,
        links: Links,
        steps: MoveSteps,
        sender: Sender,
        replicas: Replicas,
        copies: Copies,
        plans: Plans,
    ) -> None:
        self._hub = hub
        self._links = links
        self._steps = steps
        self._sender = sender
        self._replicas = replicas
        self._copies = copies
        self._plans = plans
        self._turns = KeyedLock()
        stored = (value for key, value in hub.foundation.records.items() if key.startswith(_PREFIX))
        self.fetches = {each["key"]: _converter.structure(each, Fetch) for each in stored}
        links.rows.on_run_ended.append(self._bring_back_if_shared)

    def go_on(self) -> None:
        for key, fetch in self.fetches.items():
            self._steps.go_on(key, fetch.machine, partial(self._fetch, key))

    @property
    def unreleased(self) -> set[str]:
        """The sessions that it has taken over, whose machines do not know that yet."""
        return {each for fetch in self.fetches.values() for each in fetch.taken}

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

    async def bring_home(self, remote: RemoteRow, to: str | None, *, may_pause: bool = False) -> None:
        """Returns once a session is here, with its party. The arguments are as for `Fetch`."""
        session_id, machine, rows = remote.row.id, remote.machine, self._links.rows
        await self._sender.see_off(session_id)
        if session_id in rows.by_id and rows.by_id[session_id].origin is None:
            raise Refusal(
                f"{session_id} is in a repository on {machine.name} that did not come from this board. "
                f"Use the board that started it, or take its work with git from {remote.row.cwd} there.",
                Code.WRONG_STATE,
            )
        self._steps.refusals.pop(session_id, None)
        while session_id in rows.by_id and session_id not in self._steps.refusals:
            await machine.reach()
            if session_id in rows.by_id and not self.is_moving(session_id):
                await self._store(Fetch(new_id(), machine.name, session_id, to, may_pause or to is not None))
            await self._links.changed.until(lambda: not (machine.link and self.is_moving(session_id)))
        if session_id in rows.by_id:
            raise self._steps.refusals[session_id]

    async def _store(self, fetch: Fetch) -> None:
        self._steps.busy_keys.add(fetch.key)
        self.fetches[fetch.key] = fetch
        try:
            with trio.CancelScope(shield=True):
                await self._hub.persister.save_records({_PREFIX + fetch.key: _converter.unstructure(fetch)})
        except Refusal:
            del self.fetches[fetch.key]
            raise
        finally:
            self._steps.busy_keys.remove(fetch.key)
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
            self._steps.refusals[fetch.session] = fetch.refusal.as_refusal()

    def _head_of_party(self, session_id: str) -> object:
        """Returns what the sessions of a party on a machine have in common, as far as their rows tell."""
        rows = self._hub.feed.rows
        row = rows.get(session_id)
        while row and row.parent in rows:
            row = rows[row.parent]
        return row and (row.worktree.path if row.worktree else row.id)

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

        await self._replicas.refresh(remote.machine, link, remote.row.project)
        with new_parcel(hub.folders.parcels) as parcel:
            await link.fetch(Depart(fetch.key, fetch.session, may_pause=fetch.may_pause), parcel)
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

    async def give_up_on(self, name: str) -> None:
        """Forgets the fetches from a machine that is being forgotten."""
        keys = [key for key, each in self.fetches.items() if each.machine == name]
        await self._links.changed.until(lambda: self._steps.busy_keys.isdisjoint(keys))
        for key in self.fetches.keys() & keys:
            await self._forget_fetch(key)
