"""What each request means."""

from typing import Any, assert_never

from ..domain import commands
from ..domain.environment import Environment
from ..domain.errors import Refusal
from ..domain.groups import board_order
from ..domain.lookup import find
from ..protocol import messages
from ..protocol.wire import to_json
from . import review
from .dispatcher import Dispatcher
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
                await Dispatcher(roster, self._sender()).dispatch(request.task)
                return self._row(request.task.id)
            case messages.Fork():
                origin = find(roster.sessions, request.session)
                await Dispatcher(roster, self._sender()).fork(
                    origin, request.id, request.name, request.prompt
                )
                return self._row(request.id)
            case messages.Diff():
                return await review.diff(find(roster.sessions, request.session), self._sender())
            case messages.Act():
                session = find(roster.sessions, request.session)
                if isinstance(request.command, commands.Merge):
                    await review.merge(roster, session, request.command, self._sender())
                else:
                    await roster.ask(session, request.command, self._environment)
                return self._row(session.id)
            case messages.Purge():
                await review.purge(
                    roster, find(roster.sessions, request.session), self._sender(), force=request.force
                )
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

    def _watch(self, request: messages.Watch) -> None:
        assert self._subscription
        if request.sessions is not None:
            self._subscription.watch(
                [find(self._roster.sessions, each).id for each in request.sessions], only=True
            )
        else:
            rows = (row for row in self._services.feed.rows.values() if request.archived or not row.archived)
            self._subscription.watch([row.id for row in sorted(rows, key=board_order)], only=False)
