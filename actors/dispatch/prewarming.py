"""Starts a spare Pi for the task or reply that a person is typing, so that it begins at once when sent.

A task that would get a worktree first gets a spare one, and its Pi is started there.
"""

from contextlib import suppress

from attrs import Factory, define

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session.record import Session
from ...protocol.starting import Prewarm
from ...workspace.making.worktrees import is_fit
from ..hub import Hub
from ..repository.set_up import SetUps
from ..repository.spare_worktrees import SpareWorktrees
from ..roster.caller import Caller
from .starter import Starter


@define(eq=False, slots=False)
class Prewarming:
    _hub: Hub
    _starter: Starter
    _worktrees: SpareWorktrees
    _set_ups: SetUps
    # Each client's latest request, which overrules any that is still being worked on.
    _latest: dict[Caller, Prewarm] = Factory(dict)

    async def prewarm(self, request: Prewarm, client: Caller) -> None:
        self._latest[client] = request
        client.on_close.add(self._forget)
        # Whatever is wrong will be said when the text is sent.
        with suppress(Refusal, OSError):
            if meant := await self._session_meant(request, client):
                await self._offer(*meant, request, client)
            elif self._latest.get(client) is request:
                self._dismiss(client)

    async def _session_meant(self, request: Prewarm, client: Caller) -> tuple[Session, Environment] | None:
        if request.task:
            new = await self._starter.rehearse(request.task, client.sender)
            return (new, client.sender) if new else None
        if not request.session:
            return None
        session = self._hub.directory.find(request.session)
        worktree, environment = session.work.worktree, self._hub.environments.kept(session.id)
        has_folder = worktree is None or is_fit(worktree)
        return (session, environment) if environment and has_folder and not session.launch.shell else None

    async def _offer(
        self, session: Session, environment: Environment, request: Prewarm, client: Caller
    ) -> None:
        def wanted() -> bool:
            in_use = (
                session.id in self._hub.directory.active
                or session.conversation.file in self._hub.reservations
            )
            return self._latest.get(client) is request and not in_use and not self._hub.closing.is_set()

        if not wanted():
            return
        if request.task and session.work.worktree:
            is_filled = await self._worktrees.offer(client, session, environment, wanted=wanted)
            if not (is_filled and await self._can_start_early(session, environment)):
                if wanted():
                    self._hub.spares.dismiss(client)
                return
        else:
            self._worktrees.dismiss(client)
            await self._worktrees.until_gone(session.id)
        turned = await self._hub.environments.redirected(session, environment)
        if wanted():
            worker = self._hub.launcher.new_worker(session, turned.environment)
            await self._hub.spares.offer(client, worker, fresh=bool(request.task), wanted=wanted)

    async def _can_start_early(self, session: Session, environment: Environment) -> bool:
        """True if the worktree has no set-up. A Pi must come after one, as it can change anything."""
        return not await self._set_ups.has_any(session, environment)

    def _dismiss(self, client: Caller) -> None:
        self._hub.spares.dismiss(client)
        self._worktrees.dismiss(client)

    def _forget(self, client: Caller) -> None:
        del self._latest[client]
        self._dismiss(client)
