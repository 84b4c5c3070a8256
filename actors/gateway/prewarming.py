"""Starts a spare Pi for the task or reply that a person is typing, so that it begins at once when sent."""

from contextlib import suppress

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session.record import Session
from ...protocol import messages
from ...workspace.worktrees import is_fit
from ..dispatch.dispatcher import Dispatcher
from ..environments import SessionEnvironments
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
        closing: trio.Event,
    ) -> None:
        self._directory = directory
        self._reservations = reservations
        self._dispatcher = dispatcher
        self._environments = environments
        self._launcher = launcher
        self._spares = spares
        self._closing = closing
        # Each client's latest request, which overrules any that is still being worked on.
        self._latest: dict[ConnectedClient, messages.Prewarm] = {}

    async def prewarm(self, request: messages.Prewarm, client: ConnectedClient) -> None:
        self._latest[client] = request
        client.on_close.add(self._forget)
        # Whatever is wrong will be said when the text is sent.
        with suppress(Refusal, OSError):
            if meant := await self._session_meant(request, client):
                await self._offer(*meant, request, client)
            else:
                self._spares.dismiss(client)

    async def _session_meant(
        self, request: messages.Prewarm, client: ConnectedClient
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
        self, session: Session, environment: Environment, request: messages.Prewarm, client: ConnectedClient
    ) -> None:
        def wanted() -> bool:
            in_use = session.id in self._directory.active or session.conversation.file in self._reservations
            return self._latest.get(client) is request and not in_use and not self._closing.is_set()

        turned = await self._environments.redirected(session, environment)
        if wanted():
            worker = self._launcher.new_worker(session, turned.environment)
            await self._spares.offer(client, worker, fresh=bool(request.task), wanted=wanted)

    def _forget(self, client: ConnectedClient) -> None:
        del self._latest[client]
        self._spares.dismiss(client)
