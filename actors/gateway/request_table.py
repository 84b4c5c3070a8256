"""The table that says which handler answers each kind of request."""

from collections.abc import Awaitable, Callable
from typing import Any

from attrs import Factory, define

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...protocol.frames import Result
from ...protocol.messages.base import Request
from ...protocol.messages.catalogue import AnyRequest
from .enclosed_clients import EnclosedClients, Inside
from .feed import Subscription


@define(eq=False)
class ConnectedClient:
    """What the handlers know about one connection."""

    subscription: Subscription
    # From its `hello`.
    environment: Environment | None = None
    # The fence or the sandbox that it runs in, if it runs in one.
    inside: Inside | None = None
    # Called when it disconnects.
    on_close: set[Callable[["ConnectedClient"], None]] = Factory(set)
    is_closed: bool = False

    @property
    def sender(self) -> Environment:
        """The client's environment, for a request that can't do without."""
        if self.environment is None:
            raise Refusal("The client's environment is unknown. Send `hello` first.", Code.MALFORMED)
        return self.environment

    def close(self) -> None:
        self.is_closed = True
        for callback in self.on_close:
            callback(self)


class RequestTable:
    def __init__(self, enclosed: EnclosedClients) -> None:
        self.enclosed = enclosed
        self._handlers: dict[type, Callable[[Any, ConnectedClient], Awaitable[object]]] = {}

    def add(
        self, kind: type[Request[Result]], handler: Callable[[Any, ConnectedClient], Awaitable[Result]]
    ) -> None:
        """Registers a handler. The type checker holds it to the result that the request declares."""
        self._handlers[kind] = handler

    async def answer(self, request: AnyRequest, client: ConnectedClient) -> object:
        if client.inside:
            request = self.enclosed.vet(request, client.inside)
        return await self._handlers[type(request)](request, client)
