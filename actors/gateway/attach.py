"""Connects a person's terminal to a session's interactive Pi, for as long as they stay attached."""

from contextlib import suppress

import trio

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session.attachment import Attached, Detached
from ...domain.session.command_handlers import StartWithoutPrompt
from ...domain.session.record import Session
from ...domain.session.state import State
from ...pi.messages import Record, encode, mapping, string
from ...protocol.transport.frames import refusal_fields
from ...workspace.making.worktrees import is_fit
from ..hub import Hub
from ..workers.attached_terminal import AttachedTerminal
from ..workers.extension_link import CLOSED, ExtensionLink
from ..workers.hosted import HostedWorker


class Attacher:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def serve(self, link: ExtensionLink, hello: Record) -> None:
        terminal = AttachedTerminal(link, hello)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(terminal.listen)
            try:
                session = self._hub.directory.find(string(hello.get("session")))
                sender = Environment(**mapping(hello.get("environment")))
                await self._make_way(session, sender)
                await self._attach(terminal, session.id, Attached(bool(hello.get("interrupt"))), sender)
            except Refusal as refusal:
                terminal.dismiss(refusal)
            link.send(terminal.farewell)
            # The client hangs up when it has read that.
            nursery.cancel_scope.relative_deadline = 2

    async def _make_way(self, session: Session, sender: Environment) -> None:
        """Refuses unless a Pi can be started for the session. Its worktree is made again if need be."""
        worktree, sessions = session.work.worktree, self._hub.directory.sessions
        if session.conversation.file in self._hub.reservations:
            raise Refusal(
                "It is open in another Pi. Use it there, or close it there first.",
                Code.IN_USE,
                session=session.id,
            )
        if worktree is None or session.run:
            return
        if is_fit(worktree) and worktree.path not in self._hub.reservations:
            return
        await self._hub.router.ask(session.id, StartWithoutPrompt(), sender)
        await self._hub.directory.changed.until(
            lambda: session.id not in sessions or sessions[session.id].state.settled
        )
        if (session := self._hub.directory.find(session.id)).state is not State.IDLE:
            raise Refusal(
                session.outcome.error or "Its worktree is not ready. Answer its question first.",
                Code.WRONG_STATE,
            )

    async def _attach(
        self, terminal: AttachedTerminal, session_id: str, attached: Attached, sender: Environment
    ) -> None:
        if earlier := self._hub.launcher.terminals.get(session_id):
            earlier.dismiss("Detached: another terminal has attached to this session.")
        self._hub.launcher.terminals[session_id] = terminal
        try:
            await self._hub.router.ask(session_id, attached, sender)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._relay, terminal, session_id)
                nursery.start_soon(self._dismiss_when_over, terminal, session_id)
                await terminal.dismissed.wait()
                nursery.cancel_scope.cancel()
        finally:
            if self._hub.launcher.terminals.get(session_id) is terminal:
                del self._hub.launcher.terminals[session_id]
                await self._hub.router.tell(session_id, Detached())

    async def _relay(self, terminal: AttachedTerminal, session_id: str) -> None:
        def has_hosted_pi() -> bool:
            session = self._hub.directory.active.get(session_id)
            return bool(session and session.worker and session.worker.hosted and not session.ending)

        await self._hub.directory.changed.until(has_hosted_pi)
        if isinstance(worker := self._hub.workers.by_session.get(session_id), HostedWorker):
            await worker.relay(terminal)

    async def _dismiss_when_over(self, terminal: AttachedTerminal, session_id: str) -> None:
        sessions = self._hub.directory.sessions
        await self._hub.directory.changed.until(
            lambda: session_id not in sessions or not sessions[session_id].terminal.attached
        )
        failure = sessions[session_id].terminal.detached_because if session_id in sessions else None
        terminal.dismiss(Refusal(failure, Code.INTERRUPTED) if failure else "")


async def turn_away(stream: trio.abc.Stream, refusal: Refusal) -> None:
    with suppress(*CLOSED):
        await stream.send_all(encode({"type": "closed", "reason": str(refusal), **refusal_fields(refusal)}))
