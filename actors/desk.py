"""What each request means."""

import time
from pathlib import Path
from typing import Any, assert_never

from ..domain import commands, dispatch
from ..domain.dispatch import Task
from ..domain.environment import Environment
from ..domain.errors import Refusal
from ..domain.groups import board_order
from ..domain.lookup import find
from ..domain.text import one_line
from ..persistence.settings import load_settings
from ..pi.folders import new_session_file
from ..protocol import messages
from ..protocol.wire import to_json
from .feed import Subscription
from .roster import Roster


class Desk:
    """One for each client."""

    def __init__(self, roster: Roster, subscription: Subscription | None = None) -> None:
        self._roster = roster
        self._services = roster.services
        self._subscription = subscription
        self._environment: Environment | None = None

    async def handle(self, request: messages.Request) -> Any:
        roster = self._roster
        match request:
            case messages.Hello():
                self._environment = request.environment
            case messages.Dispatch():
                return self._row(await self._dispatch(request.task))
            case messages.Act():
                session = find(roster.sessions, request.session)
                await roster.ask(session, request.command, self._environment)
                return self._row(session.id)
            case messages.Purge():
                return await self._purge(request)
            case messages.Show():
                return self._row(find(roster.sessions, request.session).id)
            case messages.Watch():
                self._watch(request)
            case messages.ListModels():
                return await self._services.preflight.models(self._sender(), request.cwd)
            case _:
                assert_never(request)
        return None

    def _row(self, session_id: str) -> Any:
        return to_json(self._services.feed.rows.get(session_id))

    def _sender(self) -> Environment:
        if self._environment is None:
            raise Refusal("The client's environment is unknown. Send `hello` first.")
        return self._environment

    async def _dispatch(self, task: Task) -> str:
        services, roster, environment = self._services, self._roster, self._sender()
        dispatch.check(task)
        if task.id in roster.sessions:
            return task.id
        if not (Path(task.cwd).is_absolute() and Path(task.cwd).is_dir()):
            raise Refusal(
                f"{one_line(task.cwd)} is not a directory. Create it, or choose another with --cwd."
            )
        services.settings = load_settings(services.address.root)
        roster.reconsider()
        file = str(new_session_file(environment, task.id))
        session = dispatch.new_session(task, project=_project(task.cwd), session_file=file, now=time.time())
        await services.preflight.models(environment, task.cwd)
        try:
            services.endpoints.repair()
            services.environments.put(task.id, environment)
            await roster.ask(session, commands.Send(task.id, task.prompt))
        except OSError as error:
            raise Refusal(
                f"The runtime folder can't be written: {error}. Free some space, then try again."
            ) from None
        finally:
            if task.id not in roster.sessions:
                services.environments.forget(task.id)
        return task.id

    async def _purge(self, request: messages.Purge) -> Any:
        services, roster = self._services, self._roster
        session = find(roster.sessions, request.session)
        await roster.ask(session, commands.Archive())
        row = self._row(session.id)
        await services.persister.delete(session.id)
        roster.forget(session.id)
        Path(session.session_file).unlink(missing_ok=True)
        services.workshop.locks.forget(session.session_file)
        services.environments.forget(session.id)
        return row

    def _watch(self, request: messages.Watch) -> None:
        assert self._subscription
        if request.sessions is not None:
            self._subscription.watch(
                [find(self._roster.sessions, each).id for each in request.sessions], only=True
            )
        else:
            rows = (row for row in self._services.feed.rows.values() if request.archived or not row.archived)
            self._subscription.watch([row.id for row in sorted(rows, key=board_order)], only=False)


def _project(cwd: str) -> str:
    folder = Path(cwd)
    return str(next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder))
