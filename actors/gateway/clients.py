"""Serves board.sock: a WebSocket for each client, with requests in, and responses and changes out.

A connection that begins with JSON instead is a terminal that attaches, a program that is to run for one, or
a hub's link.
"""

import json
import os
from contextlib import closing, suppress
from functools import partial
from socket import MSG_PEEK

import trio
import trio_websocket
from attrs import define

from ... import __version__
from ...domain.scheduling import confined_permissions
from ...protocol.transport.frames import HANDSHAKE_SECONDS, MAX_FRAME, PROTOCOL, GreetingFrame
from ..parts import Parts
from ..roster.caller import Caller, Inside
from ..workers.extension_link import CLOSED, ExtensionLink
from .attach import Attacher, turn_away
from .connection import Connection
from .hubs import Hubs
from .peers import enclosure_of_peer
from .relay import relayed

# A client that takes no frame for this long is dropped. It can reconnect.
_SEND_SECONDS = 20


@define(eq=False, slots=False)
class Clients:
    _parts: Parts
    _hubs: Hubs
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
            await self._serve_lines(stream, inside)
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
                greeting = GreetingFrame(
                    protocol=PROTOCOL,
                    version=__version__,
                    pid=os.getpid(),
                    warnings=list(self._parts.foundation.warnings),
                )
                connection = Connection(client, self._parts, partial(_send, socket))
                await _send(socket, json.dumps(greeting))
                nursery.start_soon(connection.write)
                while True:
                    frame = await socket.get_message()
                    await connection.take(frame.encode() if isinstance(frame, str) else frame)

    async def _serve_lines(self, stream: trio.SocketStream, inside: Inside | None) -> None:
        link, hello = ExtensionLink(stream), {}
        with trio.move_on_after(HANDSHAKE_SECONDS):
            hello = await link.hello()
        if hello.get("type") == "link" and inside is None:
            await self._hubs.serve(stream, hello)
        elif inside and inside.is_confined:
            # Through a terminal it could type into any session.
            await turn_away(stream, confined_permissions.refusal("attach"))
        elif not await relayed(self._parts, stream, hello, inside) and hello.get("type") == "terminal":
            await Attacher(self._parts).serve(link, hello)


async def _send(socket: trio_websocket.WebSocketConnection, frame: str) -> None:
    with trio.fail_after(_SEND_SECONDS):
        await socket.send_message(frame)
