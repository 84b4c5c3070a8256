"""Whoever makes a request: a client of the socket, or the model of a session."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

import trio
from attrs import Factory, define, frozen

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...protocol.request import Ask
from .feed import Subscription
from .participants import Participant

_MOST_ELSEWHERE = 1000


@frozen
class Inside:
    """The enclosure that a client runs in."""

    mark: str
    is_confined: bool

    @property
    def session_id(self) -> str:
        return self.mark.partition("@")[0]


@define(eq=False)
class Caller:
    """What the handlers know about one caller."""

    # A client's is from its `hello`.
    environment: Environment | None = None
    # What is pushed to it, if it is a client.
    subscription: Subscription | None = None
    # The session or the user's Pi whose model is calling.
    participant: Participant | None = None
    # The fence or the sandbox that it runs in, if it runs in one.
    inside: Inside | None = None
    # If it is a hub: its identity, and the spenders that it has yet to be told of, or None for all.
    hub: str | None = None
    untold: set[str] | None = None
    # The folder that its request has brought, or is to fill.
    parcel: Path | None = None
    # For a session on another machine: what ends its following, and what asks for more of its patch.
    following: trio.CancelScope | None = None
    ask_for_patch: Ask | None = None
    # Each of a client's requests has a place in this until it is answered, unless it waits for a machine.
    room: trio.Semaphore | None = None
    _waiting_elsewhere: int = 0
    # Called when it disconnects.
    on_close: set[Callable[["Caller"], None]] = Factory(set)
    is_closed: bool = False
    # The patch that it is reading, a page at a time.
    patch: IO[bytes] | None = None

    @property
    def sender(self) -> Environment:
        """The client's environment, for a request that can't do without."""
        if self.environment is None:
            raise Refusal("The client's environment is unknown. Send `hello` first.", Code.MALFORMED)
        return self.environment

    @property
    def pushed(self) -> Subscription:
        assert self.subscription, "only a client asks to be pushed anything"
        return self.subscription

    @asynccontextmanager
    async def waiting_elsewhere(self) -> AsyncIterator[None]:
        """Gives a request's place to the client's others, so that a frozen machine holds up none of those."""
        if self._waiting_elsewhere >= _MOST_ELSEWHERE:
            raise Refusal("Too many requests wait for other machines. Try again in a moment.", Code.TOO_LARGE)
        self._waiting_elsewhere += 1
        if self.room:
            self.room.release()
        try:
            yield
        finally:
            self._waiting_elsewhere -= 1
            if self.room:
                await self.room.acquire()

    def drop_patch(self) -> None:
        if self.patch:
            self.patch.close()
        self.patch = None

    def close(self) -> None:
        self.drop_patch()
        self.is_closed = True
        if self.following:
            self.following.cancel()
        for callback in self.on_close:
            callback(self)
