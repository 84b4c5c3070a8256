"""Knows every session, routes letters to their actors, and admits runs. It awaits no mailbox."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.rows.groups import is_news
from ...domain.rows.overlaps import Neighbours
from ...domain.rows.row import row_of
from ...domain.scheduling import admission, chains
from ...domain.session import events
from ...domain.session.lifecycle import Input
from ...domain.session.record import Session
from ...domain.session.state import State
from ...persistence.settings import load_settings
from ..services import Services
from ..session.actor import Letter, SessionActor
from .participants import Member, RowMember

log = logging.getLogger(__name__)


class Roster:
    def __init__(self, stored: Iterable[Session], services: Services, nursery: trio.Nursery) -> None:
        self.services = services
        self._nursery = nursery
        # As last stored or shown.
        self.sessions = {session.id: session for session in stored}
        # A step ahead of `sessions` while a command is being stored, so that no slot is given twice.
        self.active = {session.id: session for session in self.sessions.values() if session.active}
        self._actors: dict[str, SessionActor] = {}
        # Until then, stored rows describe processes that may be gone.
        self.recovered = trio.Event()
        self._changed = trio.Event()
        # Set, and replaced, when a session changes in a way that may matter to others.
        self.stirred = trio.Event()
        self._merging: Counter[str] = Counter()
        # The session files that the user's own Pis have open.
        self.guest_files: dict[object, str] = {}
        self.guests: list[Member] = []
        # The rows that have delegated, and each parent's children.
        self.parents: set[str] = set()
        self.children_of: dict[str, set[str]] = defaultdict(set)
        self._purged: set[str] = set()
        self._neighbours = Neighbours()
        for session in self.sessions.values():
            self._neighbours.update(session.id, session)
            self._index(session)
        self._show(self.sessions)

    async def run(self) -> None:
        await self.recovered.wait()
        while True:
            stirred = self.stirred
            for session_id, reason in self._verdicts(self.active).items():
                run = self.active[session_id].run
                if run and (reason is None or reason != run.waiting_for):
                    self.post(session_id, events.Tick())
            for session_id in admission.surplus_workers(self.active.values()):
                self.post(session_id, events.Reap())
            await stirred.wait()

    async def recover(self) -> None:
        await self.ask_all(events.Recover())
        self.recovered.set()

    def stir(self) -> None:
        self.stirred.set()
        self.stirred = trio.Event()
        self.announce_change()

    def reload_settings(self) -> None:
        if (settings := load_settings(self.services.address.root)) != self.services.settings:
            self.services.settings = settings
            self.stir()

    def member(self, member_id: str) -> Member | None:
        if member_id in self.sessions:
            return RowMember(self, member_id)
        return next((guest for guest in self.guests if guest.id == member_id), None)

    def _index(self, session: Session) -> None:
        if session.family.batches:
            self.parents.add(session.id)
        if session.family.lineage:
            self.children_of[session.family.lineage.parent].add(session.id)

    def post(self, session_id: str, event: Input) -> None:
        if session_id in self._purged:
            return
        letter = Letter(event)
        try:
            self._actor(self.sessions.get(session_id) or self.active[session_id]).mailbox.send_nowait(letter)
        except trio.WouldBlock:
            self._nursery.start_soon(self._send, self.sessions[session_id], letter)

    async def ask(self, session: Session, content: Input, sender: Environment | None = None) -> None:
        """Runs in the asker's task, and returns once the actor has done all that follows from it."""
        if session.id in self._purged:
            raise Refusal(f"{session.id} has been purged.")
        letter = Letter(content, sender)
        await self._send(session, letter)
        await letter.handled.wait()
        if letter.refusal:
            raise letter.refusal

    async def ask_all(self, event: events.Event) -> None:
        async with trio.open_nursery() as nursery:
            for session in list(self.active.values()):
                nursery.start_soon(self._ask_quietly, session, event)

    async def _ask_quietly(self, session: Session, event: events.Event) -> None:
        try:
            await self.ask(session, event)
        except Refusal as refusal:
            log.error("%s: %s", session.id, refusal)

    async def _send(self, session: Session, letter: Letter) -> None:
        while True:
            mailbox = self._actor(self.sessions.get(session.id, session)).mailbox
            try:
                try:
                    # Without a checkpoint, or a new actor would find nothing to do and leave.
                    return mailbox.send_nowait(letter)
                except trio.WouldBlock:
                    return await mailbox.send(letter)
            except trio.BrokenResourceError:
                continue

    def _actor(self, session: Session) -> SessionActor:
        if session.id not in self._actors:
            self._actors[session.id] = actor = SessionActor(session, self.services, self)
            self._nursery.start_soon(actor.run)
        return self._actors[session.id]

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()

    def announce_change(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    def has_work(self) -> bool:
        return any(not s.state.settled or (s.conversation.dialogs and s.worker) for s in self.active.values())

    def forget(self, session_id: str) -> None:
        del self.sessions[session_id]
        self._purged.add(session_id)
        self.services.feed.remove(session_id)
        self._show(self._neighbours.update(session_id, None))
        self.stir()

    @contextmanager
    def reserving(self, checkouts: list[str]) -> Iterator[None]:
        """No run starts in these meanwhile."""
        self._merging += Counter(checkouts)
        try:
            yield
        finally:
            self._merging -= Counter(checkouts)
            self.stir()

    def _show(self, session_ids: Iterable[str]) -> None:
        for session in map(self.sessions.__getitem__, session_ids):
            self.services.feed.publish(row_of(session, self._neighbours.company(session)))

    def _verdicts(self, active: dict[str, Session]) -> dict[str, str | None]:
        if self.services.closing:
            return {}
        reserved = dict.fromkeys(self._merging, "Waiting for a merge in its checkout")
        reserved |= dict.fromkeys(self.guest_files.values(), "Waiting for another Pi to close this session")
        return admission.verdicts(active.values(), self.sessions, reserved, self.services.settings)

    # For the actors.

    def waiting_for(self, session: Session) -> str | None:
        return self._verdicts(self.active | {session.id: session})[session.id]

    def release(self, session: Session) -> events.Released | str:
        known = self.sessions | self.active
        return chains.release(session, known, self.services.settings, self.services.trees)

    def track(self, session: Session) -> None:
        before = self.active.pop(session.id, None)
        if session.active:
            self.active[session.id] = session
        if before and _standing(before) != _standing(session):
            self.stir()

    def publish(self, session: Session) -> None:
        before = self.sessions.get(session.id)
        services, shown = self.services, self.services.feed.rows.get(session.id)
        self.sessions[session.id] = session
        self._show([session.id, *self._neighbours.update(session.id, session)])
        row = services.feed.rows[session.id]
        services.feed.stir(session.id)
        if services.settings.notify and is_news(shown, row):
            environment = services.environment_of(session.id)
            services.notifier.notify(services.settings.notify, row, environment)
        self._index(session)
        if before is None or _standing(before) != _standing(session):
            self.stir()
        if before is None or before.state is not session.state:
            detail = f": {row.summary}" if session.state in (State.FAILED, State.QUEUED) else ""
            log.info("%s %s (%s)%s", session.id, session.state, session.name, detail)
        self.announce_change()

    def retire(self, session_id: str) -> None:
        del self._actors[session_id]


def _standing(session: Session) -> object:
    """What of a session matters to the others."""
    return (
        session.state,
        session.holds_slot,
        session.ending,
        session.terminal.attached,
        session.archived,
        session.family.endings,
        session.open_dialog,
    )
