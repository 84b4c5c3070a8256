"""The board's client: a channel of changes, and a way to send commands."""

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import trio
import trio_websocket
from attrs import frozen

from ..domain.errors import Code, Refusal, first_leaf
from ..domain.rows.row import Row
from ..domain.rows.stream import Live
from .address import Address, this_environment
from .messages import (
    HANDSHAKE_SECONDS,
    MAX_FRAME,
    Follow,
    Hello,
    Json,
    ListAgents,
    ListModels,
    Lost,
    Prewarm,
    Recall,
    Remember,
    Request,
    Watch,
    check_version,
    encode,
    result_of,
)
from .starter import open_socket
from .wire import live_from, row_from

# While there is no supervisor there is nobody to push the news of a new one.
_LOOK_AGAIN = 1.0
# The board asks these by itself, so they are no reason to start a supervisor that was stopped.
_IN_PASSING = (Follow, ListAgents, ListModels, Prewarm, Recall, Remember)
_BROKEN = (trio_websocket.ConnectionClosed, trio.BrokenResourceError, trio.TooSlowError, Lost)


@frozen
class Changes:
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
    session: str
    live: Live


@frozen
class Cards:
    """All of every repository."""

    cards: list[Json]


Update = Cards | Changes | Streaming | Connected | Disconnected


class LiveClient:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._sender, self.updates = trio.open_memory_channel[Update](4)
        self._socket: trio_websocket.WebSocketConnection | None = None
        self._numbers = itertools.count(1)
        self._waiting: dict[int, trio.MemorySendChannel[Json]] = {}
        self._online = trio.Event()
        self._wanted = trio.Event()

    async def run(self) -> None:
        self._wanted.set()
        while True:
            reason = "Reconnecting…"
            try:
                await self._converse(reconnecting=not self._wanted.is_set())
            except* _BROKEN:
                pass
            except* Refusal as refusals:
                reason = str(first_leaf(refusals))
            await self._sender.send(Disconnected(reason))
            with trio.move_on_after(0.05 if reason == "Reconnecting…" else _LOOK_AGAIN):
                await self._wanted.wait()

    async def ask(self, request: Request) -> Any:
        """Starts a stopped supervisor. Requests carry keys, so asking again does nothing twice."""
        for _ in range(3):
            if not self._online.is_set() and not isinstance(request, _IN_PASSING):
                self._wanted.set()
            with trio.move_on_after(HANDSHAKE_SECONDS):
                await self._online.wait()
            if (socket := self._socket) is None:
                break
            try:
                with self._expecting() as (number, response):
                    await socket.send_message(encode(number, request))
                    return result_of(await response.receive())
            except (trio.EndOfChannel, trio_websocket.ConnectionClosed):
                await trio.sleep(0.05)
        raise Refusal(
            f"The supervisor is out of reach. See {self._address.log_file}, then try again.", Code.UNREACHABLE
        )

    @contextmanager
    def _expecting(self) -> Iterator[tuple[int, trio.MemoryReceiveChannel[Json]]]:
        number = next(self._numbers)
        self._waiting[number], response = trio.open_memory_channel[Json](1)
        try:
            yield number, response
        finally:
            del self._waiting[number]

    async def _converse(self, *, reconnecting: bool) -> None:
        self._wanted = trio.Event()
        connect = partial(open_socket, self._address, reconnecting=reconnecting)
        stream = trio.SocketStream(
            trio.socket.from_stdlib_socket(await trio.to_thread.run_sync(connect, abandon_on_cancel=True))
        )
        async with stream, trio.open_nursery() as nursery:
            with trio.fail_after(HANDSHAKE_SECONDS):
                socket = await trio_websocket.wrap_client_stream(
                    nursery,
                    stream,
                    "agent-board",
                    "/",
                    max_message_size=MAX_FRAME,
                    receive_buffer_size=1 << 18,
                )
                greeting = json.loads(await socket.get_message())
            check_version(greeting)
            for request in (Hello(this_environment()), Watch(cards=True)):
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
            await self._sender.send(Changes(rows, tuple(frame["removed"]), frame["complete"]))
        elif "cards" in frame:
            await self._sender.send(Cards(frame["cards"]))
        elif "live" in frame:
            await self._sender.send(Streaming(frame["session"], live_from(frame["live"])))
        elif waiting := self._waiting.get(frame.get("id", 0)):
            waiting.send_nowait(frame)
