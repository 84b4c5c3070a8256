"""Serves board.sock: a WebSocket for each client, with requests in, and responses and changes out."""

import json
import logging
import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import trio
import trio_websocket

from ... import __version__
from ...domain.errors import Refusal
from ...pi.messages import parse
from ...protocol.frames import HANDSHAKE_SECONDS, MAX_FRAME, refusal_fields
from ...protocol.parsing import request_from
from ...protocol.results import GreetingFrame
from ..mailbox import internal_error
from ..workers.extension_link import CLOSED
from .feed import Feed
from .request_table import ConnectedClient, RequestTable

log = logging.getLogger(__name__)

# A client that takes no frame for this long is dropped. It can reconnect.
_SEND_SECONDS = 20
# Once a client has this many responses outstanding, its further requests are left unread.
_REQUESTS_AT_ONCE = 64


class Clients:
    def __init__(
        self,
        table: RequestTable,
        feed: Feed,
        warnings: Sequence[str],
        requests: trio.Nursery,
        recovered: trio.Event,
        on_change: Callable[[], None],
    ) -> None:
        """Requests run in their own nursery, so that one is finished even if its client leaves."""
        self._table = table
        self._feed = feed
        self._warnings = warnings
        self._requests = requests
        self._recovered = recovered
        self._on_change = on_change
        self.connected = 0

    async def serve(self, stream: trio.abc.Stream) -> None:
        await self._recovered.wait()
        self.connected += 1
        self._on_change()
        try:
            await self._converse(stream)
        except* (trio_websocket.ConnectionClosed, trio.TooSlowError, *CLOSED):
            pass
        finally:
            self.connected -= 1
            self._on_change()

    async def _converse(self, stream: trio.abc.Stream) -> None:
        # Before the handshake, so that any client which goes on to ask something was there to be looked at.
        inside = self._table.enclosed.of_peer(stream)
        async with trio.open_nursery() as nursery:
            with trio.fail_after(HANDSHAKE_SECONDS):
                handshake = await trio_websocket.wrap_server_stream(
                    nursery, stream, max_message_size=MAX_FRAME, receive_buffer_size=1 << 18
                )
                socket = await handshake.accept()
            with (
                self._feed.subscription() as subscription,
                closing(ConnectedClient(subscription, inside=inside)) as client,
            ):
                connection = _Connection(socket, client, self._table)
                greeting = GreetingFrame(version=__version__, pid=os.getpid(), warnings=list(self._warnings))
                nursery.start_soon(connection.write, greeting)
                await connection.read(self._requests)


class _Connection:
    def __init__(
        self, socket: trio_websocket.WebSocketConnection, client: ConnectedClient, table: RequestTable
    ) -> None:
        self._socket = socket
        self._client = client
        self._table = table
        self._responses: deque[str] = deque()
        self._room = trio.Semaphore(_REQUESTS_AT_ONCE)

    async def read(self, requests: trio.Nursery) -> None:
        while True:
            frame = await self._socket.get_message()
            await self._room.acquire()
            # Started in order, so that one client's replies reach a mailbox in order.
            await requests.start(self._respond, parse(frame.encode() if isinstance(frame, str) else frame))

    async def write(self, greeting: GreetingFrame) -> None:
        await self._send(json.dumps(greeting))
        subscription = self._client.subscription
        while True:
            await subscription.wake.wait()
            subscription.wake = trio.Event()
            # Rows go first, so that a client has seen what its request did by the time it is answered.
            responses, self._responses = self._responses, deque()
            if frame := subscription.next_frame():
                await self._send(frame)
                subscription.wake.set()
            for response in responses:
                await self._send(response)
                self._room.release()

    async def _respond(self, frame: dict[str, Any], task_status: trio.TaskStatus[None]) -> None:
        task_status.started()
        response = {"id": frame.get("id")}
        try:
            result = await self._table.answer(request_from(frame.get("request")), self._client)
            encoded = json.dumps(response | {"result": result})
        except Refusal as refusal:
            encoded = json.dumps(response | refusal_fields(refusal), default=str)
        except Exception:
            log.exception("A request crashed")
            encoded = json.dumps(response | refusal_fields(internal_error()))
        self._responses.append(encoded)
        self._client.subscription.wake.set()

    async def _send(self, frame: str) -> None:
        with trio.fail_after(_SEND_SECONDS):
            await self._socket.send_message(frame)
