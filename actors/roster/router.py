"""Gets a message to a session's actor, starting that actor if the session has none."""

import logging
from collections.abc import Awaitable, Callable

import trio
from attrs import frozen

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session import commands
from ...domain.session.inputs import Event, Input
from ...domain.session.news_and_mail import Sweep
from ...domain.session.record import Session
from ...domain.session.recovery import Reap, Recover
from ...domain.session.watchdog import Tick
from ..kernel.mailbox import ActorPool, Mailbox
from ..kernel.supervision import Branch
from .directory import Directory

log = logging.getLogger(__name__)

# A session's actor, which returns when the session is at rest and its mailbox is empty.
Serve = Callable[[Session, Mailbox[Input]], Awaitable[None]]


@frozen
class Purged(Event):
    """The session's files are gone, so its actor takes the row out of the store. This is no transition."""


class Router:
    def __init__(self, directory: Directory, branch: Branch, serve: Serve) -> None:
        self._directory = directory
        self._serve_session = serve
        self._actors = ActorPool(branch, self._serve)
        # New sessions, until their actors have stored them.
        self._newcomers: dict[str, Session] = {}

    async def ask(self, session_id: str, message: Input, sender: Environment | None = None) -> None:
        """Returns once the actor has done all that follows at once from the message, or refuses."""
        await self._actors.ask(session_id, message, sender)

    async def tell(self, session_id: str, message: Input) -> None:
        """Returns once the message is in the actor's mailbox. Cancelling the sender does not stop it."""
        with trio.CancelScope(shield=True):
            await self._actors.tell(session_id, message)

    def nudge(self, session_id: str, message: Tick | Reap | Recover) -> None:
        """Has an actor look at its situation again, unless it has a full mailbox to get through."""
        self._actors.nudge(session_id, message)

    def has_actor(self, session_id: str) -> bool:
        return session_id in self._actors

    async def enrol(self, session: Session, first: Input) -> None:
        """Puts a new session on the board. If its first message is refused, it never was."""
        self._newcomers.setdefault(session.id, session)
        try:
            with trio.CancelScope(shield=True):
                await self.ask(session.id, first)
        finally:
            self._newcomers.pop(session.id, None)

    async def ask_active(self, event: Event) -> None:
        """Gives every active session the event at once. Refusals are only logged."""

        async def ask(session_id: str) -> None:
            try:
                await self.ask(session_id, event)
            except Refusal as refusal:
                log.error("%s: %s", session_id, refusal)

        async with trio.open_nursery() as nursery:
            for session_id in list(self._directory.active):
                nursery.start_soon(ask, session_id)

    async def stop_children(self, parent_id: str) -> None:
        """Stops a session's children, and theirs."""
        async with trio.open_nursery() as nursery:
            for child_id in list(self._directory.children_of.get(parent_id, ())):
                nursery.start_soon(self.stop_child, child_id)

    async def stop_child(self, child_id: str) -> None:
        """Stops a child and its own. One that has finished keeps its state, and loses only its processes."""
        if child := self._directory.sessions.get(child_id):
            try:
                await self.ask(child_id, commands.Stop() if child.run else Sweep())
            except Refusal as refusal:
                log.warning("%s was not stopped with its parent: %s", child_id, refusal)
            await self.stop_children(child_id)

    async def _serve(self, session_id: str, mailbox: Mailbox[Input]) -> None:
        if session := self._directory.sessions.get(session_id) or self._newcomers.get(session_id):
            await self._serve_session(session, mailbox)
        elif not mailbox.is_empty:
            (await mailbox.take()).answer(Refusal(f"{session_id} has been purged.", Code.NOT_FOUND))
