"""Starts a spare Pi for the task or reply that a person is typing, so that it begins at once when sent.

A task that would get a worktree first gets a spare one, and its Pi is started there.
"""

from contextlib import suppress

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session.record import Session
from ...protocol.messages.starting import Prewarm
from ...workspace.making.worktrees import is_fit
from ..dispatch.dispatcher import Dispatcher
from ..environments import SessionEnvironments
from ..repository.set_up import SetUps
from ..repository.spare_worktrees import SpareWorktrees
from ..roster.directory import Directory
from ..roster.reservations import Reservations
from ..workers.launcher import Launcher
from ..workers.spares import Spares
from .request_table import ConnectedClient


class Prewarming:
    def __init__(
        self,
        directory: Directory,
        reservations: Reservations,
        dispatcher: Dispatcher,
        environments: SessionEnvironments,
        launcher: Launcher,
        spares: Spares,
        worktrees: SpareWorktrees,
        set_ups: SetUps,
        closing: trio.Event,
    ) -> None:
        self._directory = directory
        self._reservations = reservations
        self._dispatcher = dispatcher
        self._environments = environments
        self._launcher = launcher
        self._spares = spares
        self._worktrees = worktrees
        self._set_ups = set_ups
        self._closing = closing
        # Each client's latest request, which overrules any that is still being worked on.
        self._latest: dict[ConnectedClient, Prewarm] = {}

    async def prewarm(self, request: Prewarm, client: ConnectedClient) -> None:
        self._latest[client] = request
        client.on_close.add(self._forget)
        # Whatever is wrong will be said when the text is sent.
        with suppress(Refusal, OSError):
            if meant := await self._session_meant(request, client):
                await self._offer(*meant, request, client)
            elif self._latest.get(client) is request:
                self._dismiss(client)

    async def _session_meant(
        self, request: Prewarm, client: ConnectedClient
    ) -> tuple[Session, Environment] | None:
        if request.task:
            new = await self._dispatcher.rehearse(request.task, client.sender)
            return (new, client.sender) if new else None
        if not request.session:
            return None
        session = self._directory.find(request.session)
        worktree, environment = session.work.worktree, self._environments.kept(session.id)
        has_folder = worktree is None or is_fit(worktree)
        return (session, environment) if environment and has_folder and not session.launch.shell else None

    async def _offer(
        self, session: Session, environment: Environment, request: Prewarm, client: ConnectedClient
    ) -> None:
        def wanted() -> bool:
            in_use = session.id in self._directory.active or session.conversation.file in self._reservations
            return self._latest.get(client) is request and not in_use and not self._closing.is_set()

        if not wanted():
            return
        if request.task and session.work.worktree:
            is_filled = await self._worktrees.offer(client, session, environment, wanted=wanted)
            if not (is_filled and await self._can_start_early(session, environment)):
                if wanted():
                    self._spares.dismiss(client)
                return
        else:
            self._worktrees.dismiss(client)
            await self._worktrees.until_gone(session.id)
        turned = await self._environments.redirected(session, environment)
        if wanted():
            worker = self._launcher.new_worker(session, turned.environment)
            await self._spares.offer(client, worker, fresh=bool(request.task), wanted=wanted)

    async def _can_start_early(self, session: Session, environment: Environment) -> bool:
        """True if the worktree has no set-up. A Pi must come after one, as it can change anything."""
        return not await self._set_ups.has_any(session, environment)

    def _dismiss(self, client: ConnectedClient) -> None:
        self._spares.dismiss(client)
        self._worktrees.dismiss(client)

    def _forget(self, client: ConnectedClient) -> None:
        del self._latest[client]
        self._dismiss(client)
