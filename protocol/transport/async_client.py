"""The client that the board uses, on Trio: a channel of updates, and `ask` for requests.

It reconnects for as long as it runs, and reports each connection and each loss as an update.
"""

import itertools
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

import trio
import trio_websocket
from attrs import frozen

from ...domain.errors import Code, Refusal, first_leaf
from ...domain.rows.row import Row
from ...domain.rows.stream import LiveOutput
from ..request import Json, Request, Result
from ..teams import CardJson
from ..watching import Hello, Watch
from ..wire import live_from, row_from
from .address import this_environment
from .frames import HANDSHAKE_SECONDS, Lost, check_protocol, encode, result_of
from .routes import Route

# Seconds between looks for a supervisor while there is none, as nothing announces a new one.
_LOOK_AGAIN = 1.0
# When this many updates are unread, the socket is no longer read. The supervisor then keeps only the latest
# state of each row for us, and drops a connection that stays stuck, which is made anew.
_UNREAD_UPDATES = 4
_RECONNECTING = "Reconnecting…"
_BROKEN = (trio_websocket.ConnectionClosed, trio.BrokenResourceError, trio.TooSlowError, Lost)


@frozen
class RowChanges:
    """These sessions have changed, and those with the `removed` ids were purged."""

    rows: tuple[Row, ...]
    removed: tuple[str, ...]
    # Every session has been sent since the connection was made.
    complete: bool


@frozen
class Connected:
    warnings: tuple[str, ...]


@frozen
class Disconnected:
    reason: str


@frozen
class Streaming:
    """What the followed session has written that is not yet in its file."""

    session: str
    live: LiveOutput


@frozen
class Cards:
    """All the cards of every repository, sent whenever one changes."""

    cards: list[CardJson]


@frozen
class SpentToday:
    """What all sessions have cost since midnight. At `until` another day begins."""

    cost: float
    until: float


Update = Cards | SpentToday | RowChanges | Streaming | Connected | Disconnected


async def open_stream(route: Route, *, reconnecting: bool) -> trio.SocketStream:
    connect = partial(route.connect, reconnecting=reconnecting)
    connection = await trio.to_thread.run_sync(connect, abandon_on_cancel=True)
    return trio.SocketStream(trio.socket.from_stdlib_socket(connection))


class LiveClient:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._sender, self.updates = trio.open_memory_channel[Update](_UNREAD_UPDATES)
        self._socket: trio_websocket.WebSocketConnection | None = None
        self._numbers = itertools.count(1)
        self._waiting: dict[int, trio.MemorySendChannel[Json]] = {}
        self._online = trio.Event()
        # Set when the user asks for something, which is reason enough to start a stopped supervisor.
        self._wanted = trio.Event()

    async def run(self) -> None:
        self._wanted.set()
        while True:
            reason = _RECONNECTING
            try:
                await self._converse(reconnecting=not self._wanted.is_set())
            except* _BROKEN:
                pass
            except* Refusal as refusals:
                reason = str(first_leaf(refusals))
            await self._sender.send(Disconnected(reason))
            with trio.move_on_after(0.05 if reason == _RECONNECTING else _LOOK_AGAIN):
                await self._wanted.wait()

    async def ask(self, request: Request[Result]) -> Result:
        """Returns the result, or raises the `Refusal`. Starts a stopped supervisor if the user asked.

        Requests carry keys, so asking again after a lost connection does nothing twice.
        """
        for _ in range(3):
            if not self._online.is_set() and not request.in_passing:
                self._wanted.set()
            with trio.move_on_after(HANDSHAKE_SECONDS):
                await self._online.wait()
            if (socket := self._socket) is None:
                break
            try:
                with self._expecting() as (number, response):
                    await socket.send_message(encode(number, request))
                    return cast(Result, result_of(await response.receive()))
            except (trio.EndOfChannel, trio_websocket.ConnectionClosed):
                await trio.sleep(0.05)
        raise Refusal(
            f"The supervisor is out of reach. See {self._route.log_file}, then try again.", Code.UNREACHABLE
        )

    @contextmanager
    def _expecting(self) -> Iterator[tuple[int, trio.MemoryReceiveChannel[Json]]]:
        """Yields a new request number, and the channel for its one response, which so never fills."""
        number = next(self._numbers)
        self._waiting[number], response = trio.open_memory_channel[Json](1)
        try:
            yield number, response
        finally:
            del self._waiting[number]

    async def _converse(self, *, reconnecting: bool) -> None:
        """Connects, and passes on what the supervisor sends until the connection breaks."""
        self._wanted = trio.Event()
        stream = await open_stream(self._route, reconnecting=reconnecting)
        async with stream, trio.open_nursery() as nursery:
            with trio.fail_after(HANDSHAKE_SECONDS):
                socket = await trio_websocket.wrap_client_stream(
                    nursery,
                    stream,
                    "agent-board",
                    "/",
                    # A row has its whole last answer, and no answer may be too long for the board to open.
                    max_message_size=sys.maxsize,
                    receive_buffer_size=1 << 18,
                )
                greeting = json.loads(await socket.get_message())
            check_protocol(greeting)
            for request in (Hello(this_environment()), Watch(cards=True, today=True)):
                await socket.send_message(encode(0, request))
            await self._sender.send(Connected(tuple(greeting["warnings"])))
            self._socket, self._wanted = socket, trio.Event()
            self._online.set()
            try:
                while True:
                    await self._receive(json.loads(await socket.get_message()))
            finally:
                self._socket, self._online = None, trio.Event()
                for waiting in self._waiting.values():
                    waiting.close()

    async def _receive(self, frame: Json) -> None:
        if "rows" in frame:
            rows = tuple(map(row_from, frame["rows"]))
            await self._sender.send(RowChanges(rows, tuple(frame["removed"]), frame["complete"]))
        elif "cards" in frame:
            await self._sender.send(Cards(frame["cards"]))
        elif "today" in frame:
            await self._sender.send(SpentToday(frame["today"]["cost"], frame["today"]["until"]))
        elif "live" in frame:
            await self._sender.send(Streaming(frame["session"], live_from(frame["live"])))
        elif waiting := self._waiting.get(frame.get("id", 0)):
            waiting.send_nowait(frame)
