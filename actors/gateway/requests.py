"""What each request means."""

from contextlib import suppress
from pathlib import Path
from typing import Any, assert_never

import trio

from ...domain.environment import MARK, Environment
from ...domain.errors import Refusal
from ...domain.rows.groups import board_order
from ...domain.rows.lookup import find
from ...domain.rows.stream import Live
from ...domain.session import commands
from ...domain.team.record import USER
from ...persistence import search_index
from ...pi import adoptable, preferences, session_file
from ...pi.folders import agent_folder
from ...protocol import messages
from ...protocol.wire import to_json
from ...workspace.checkouts import find_checkout
from ...workspace.runner import Git
from ...workspace.worktrees import is_intact
from ..delegation.tools import stop_children
from ..dispatch import adoption
from ..dispatch.dispatcher import Dispatcher
from ..repository import requests
from ..roster.registry import Roster
from ..session.pi_driver import new_worker
from ..team.conductor import Conductor
from ..team.requests import Teamwork
from .feed import Subscription
from .users_pi import guest_id

in_thread = trio.to_thread.run_sync
_MEMORY = "board/"


class Desk:
    """One for each client."""

    def __init__(
        self, roster: Roster, teamwork: Teamwork, conductor: Conductor, subscription: Subscription
    ) -> None:
        self._teamwork = teamwork
        self._conductor = conductor
        self._wish: messages.Prewarm | None = None
        self._roster = roster
        self._services = roster.services
        self._subscription = subscription
        self._environment: Environment | None = None

    async def handle(self, request: messages.AnyRequest) -> Any:
        roster = self._roster
        match request:
            case messages.Hello():
                self._environment = request.environment
                # A wrong file refuses only a dispatch, so that sessions can still be stopped.
                with suppress(Refusal):
                    roster.reload_settings()
            case messages.Dispatch():
                await Dispatcher(roster, self._sender()).dispatch(request.task)
                return self._row(request.task.id)
            case messages.Fork():
                origin = find(roster.sessions, request.session)
                await Dispatcher(roster, self._sender()).fork(
                    origin, request.id, request.name, request.prompt
                )
                return self._row(request.id)
            case messages.Diff():
                return await requests.diff(find(roster.sessions, request.session), self._sender())
            case messages.Act():
                session = find(roster.sessions, request.session)
                if isinstance(request.command, commands.Merge):
                    self._teamwork.require_signed(session)
                    await requests.merge(roster, session, request.command, self._sender())
                else:
                    await roster.ask(session, request.command, self._environment)
                if isinstance(request.command, commands.Stop | commands.Archive):
                    await stop_children(roster, session.id)
                return self._row(session.id)
            case messages.Purge():
                await requests.purge(
                    roster, find(roster.sessions, request.session), self._sender(), force=request.force
                )
            case messages.Show():
                return self._row(find(roster.sessions, request.session).id)
            case messages.Watch():
                self._watch(request)
            case messages.ListModels():
                return await self._models(request.cwd)
            case messages.ListAgents():
                catalogue = await Dispatcher(roster, self._sender()).agents(request.cwd)
                return {
                    agent.name: agent.description
                    for agent in {**catalogue.untrusted, **catalogue.agents}.values()
                }
            case messages.Teamwork():
                return await self._teamwork.handle(*await self._team_and_actor(request.cwd), request.request)
            case messages.StartCard():
                return await self._conductor.start(
                    *await self._team_and_actor(request.cwd), request, self._sender()
                )
            case messages.Prewarm():
                # Whatever is wrong will be said when it is sent.
                with suppress(Refusal, OSError):
                    await self._prewarm(request)
            case messages.Follow():
                self._follow(request.session)
            case messages.Search():
                return await self._search(request.text)
            case messages.Adopt():
                return self._row(await adoption.adopt(roster, request, self._sender()))
            case messages.ListAdoptable():
                on_board = {session.conversation.file for session in roster.sessions.values()}
                found = await in_thread(adoptable.recent, agent_folder(self._sender()), on_board)
                return [
                    {"file": e.file, "title": e.title, "cwd": e.cwd, "modified": e.modified} for e in found
                ]
            case messages.Import():
                return await adoption.import_views(
                    roster, Path(self._sender().cwd, request.folder), self._sender()
                )
            case messages.Remember():
                await self._services.persister.save_records({f"{_MEMORY}{request.key}": request.value})
                self._services.records[f"{_MEMORY}{request.key}"] = request.value
            case messages.Recall():
                records = self._services.records.items()
                return {key.removeprefix(_MEMORY): value for key, value in records if key.startswith(_MEMORY)}
            case _:
                assert_never(request)
        return None

    def _row(self, session_id: str) -> Any:
        return to_json(self._services.feed.rows.get(session_id))

    def _sender(self) -> Environment:
        if self._environment is None:
            raise Refusal("The client's environment is unknown. Send `hello` first.")
        return self._environment

    def close(self) -> None:
        self._wish = None
        self._services.spares.dismiss(self)

    async def _prewarm(self, request: messages.Prewarm) -> None:
        services, session, environment = self._services, None, self._sender()
        self._wish = request
        if request.task:
            session = await Dispatcher(self._roster, environment).rehearse(request.task)
        elif request.session and (
            kept := services.environments.get((found := find(self._roster.sessions, request.session)).id)
        ):
            ready = not found.launch.shell and (found.work.worktree is None or is_intact(found.work.worktree))
            session, environment = found if ready else None, kept
        if session is None:
            services.spares.dismiss(self)
            return

        def wanted() -> bool:
            in_use = (
                session.id in self._roster.active
                or session.conversation.file in self._roster.guest_files.values()
            )
            return self._wish is request and not in_use and not services.closing

        if wanted():
            await services.spares.offer(
                self, new_worker(session, environment, services), fresh=bool(request.task), wanted=wanted
            )

    async def _team_and_actor(self, cwd: str) -> tuple[str, str]:
        """A verb that a session's tool runs has that session's mark, and acts as that session."""
        variables = self._sender().variables
        session = self._roster.sessions.get(variables.get(MARK, "").partition("@")[0])
        if session:
            return session.work.project, session.id
        checkout = await in_thread(find_checkout, Git(cwd, variables))
        # Pi tells its own tools which session they belong to.
        guests = (
            guest.id
            for guest in self._roster.guests
            if guest.in_team and guest.id == guest_id(variables.get("PI_SESSION_ID"))
        )
        return checkout.repo if checkout else str(Path(cwd).resolve()), next(guests, USER)

    async def _models(self, cwd: str) -> Any:
        folder = agent_folder(self._sender())
        models = await self._services.preflight.models(self._sender(), cwd)
        scoped = preferences.scoped_models(folder, cwd, models)
        return {"default": preferences.default_model(folder, cwd), "scoped": scoped, "models": models}

    async def _search(self, text: str) -> Any:
        files = {
            session.id: session.conversation.file
            for session in self._roster.sessions.values()
            if not session.launch.shell
        }
        async with self._services.searching:
            found = await in_thread(
                search_index.search, self._services.address.root, files, session_file.searchable, text
            )
        return [
            row | {"excerpt": excerpt}
            for session_id, excerpt in found.items()
            if (row := self._row(session_id))
        ]

    def _follow(self, wanted: str | None) -> None:
        def stream() -> Live:
            worker = self._services.workshop.by_session.get(session_id or "")
            return worker.decoder.live if worker else Live()

        session_id = wanted and find(self._roster.sessions, wanted).id
        self._subscription.follow((session_id, stream) if session_id else None)

    def _watch(self, request: messages.Watch) -> None:
        self._subscription.cards = [] if request.cards else None
        if request.sessions is not None:
            self._subscription.watch(
                [find(self._roster.sessions, each).id for each in request.sessions], only=True
            )
        else:
            rows = (row for row in self._services.feed.rows.values() if request.archived or not row.archived)
            self._subscription.watch([row.id for row in sorted(rows, key=board_order)], only=False)
