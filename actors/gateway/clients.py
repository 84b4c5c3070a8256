"""Serves board.sock: a WebSocket for each client, with requests in, and responses and changes out.

A connection that begins with JSON instead is a terminal that attaches.
"""

import json
import logging
import os
from collections import deque
from contextlib import closing, suppress
from socket import MSG_PEEK
from typing import Any

import trio
import trio_websocket
from attrs import define

from ... import __version__
from ...domain.errors import Refusal
from ...pi.messages import parse
from ...protocol.transport.frames import HANDSHAKE_SECONDS, MAX_FRAME, PROTOCOL, GreetingFrame, refusal_fields
from ..api.table import answer, request_from
from ..kernel.mailbox import internal_error
from ..parts import Parts
from ..roster.caller import Caller
from ..workers.extension_link import CLOSED
from .attach import serve_terminal
from .peers import enclosure_of_peer

log = logging.getLogger(__name__)

# A client that takes no frame for this long is dropped. It can reconnect.
_SEND_SECONDS = 20
# Once a client has this many responses outstanding, its further requests are left unread.
_REQUESTS_AT_ONCE = 64


@define(eq=False, slots=False)
class Clients:
    _parts: Parts
    connected: int = 0

    async def serve(self, stream: trio.SocketStream) -> None:
        await self._parts.recovered.wait()
        self.connected += 1
        self._parts.directory.changed.announce()
        try:
            await self._converse(stream)
        except* (trio_websocket.ConnectionClosed, trio.TooSlowError, *CLOSED):
            pass
        finally:
            self.connected -= 1
            self._parts.directory.changed.announce()

    async def _converse(self, stream: trio.SocketStream) -> None:
        # Before the handshake, so that any client which goes on to ask something was there to be looked at.
        inside = enclosure_of_peer(stream, self._parts.folders.root)
        is_terminal = False
        with trio.fail_after(HANDSHAKE_SECONDS), suppress(ConnectionError):
            is_terminal = await stream.socket.recv(1, MSG_PEEK) == b"{"
        if is_terminal:
            await serve_terminal(self._parts, stream, inside)
            return
        async with trio.open_nursery() as nursery:
            with trio.fail_after(HANDSHAKE_SECONDS):
                handshake = await trio_websocket.wrap_server_stream(
                    nursery, stream, max_message_size=MAX_FRAME, receive_buffer_size=1 << 18
                )
                socket = await handshake.accept()
            with (
                self._parts.feed.subscription() as subscription,
                closing(Caller(subscription=subscription, inside=inside)) as client,
            ):
                connection = _Connection(socket, client, self._parts)
                greeting = GreetingFrame(
                    protocol=PROTOCOL,
                    version=__version__,
                    pid=os.getpid(),
                    warnings=list(self._parts.foundation.warnings),
                )
                nursery.start_soon(connection.write, greeting)
                # Requests run in a nursery of their own, so that one is finished even if its client leaves.
                await connection.read(self._parts.branches["requests"].nursery)


class _Connection:
    def __init__(self, socket: trio_websocket.WebSocketConnection, client: Caller, parts: Parts) -> None:
        self._socket = socket
        self._client = client
        self._parts = parts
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
        subscription = self._client.pushed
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
            result = await answer(self._parts, request_from(frame.get("request")), self._client)
            encoded = json.dumps(response | {"result": result})
        except Refusal as refusal:
            encoded = json.dumps(response | refusal_fields(refusal), default=str)
        except Exception:
            log.exception("A request crashed")
            encoded = json.dumps(response | refusal_fields(internal_error()))
        self._responses.append(encoded)
        self._client.pushed.wake.set()

    async def _send(self, frame: str) -> None:
        with trio.fail_after(_SEND_SECONDS):
            await self._socket.send_message(frame)
