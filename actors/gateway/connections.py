"""A task per client: requests in, responses and changes out."""

import json
import logging
import os
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any

import trio
import trio_websocket

from ... import __version__
from ...domain.errors import Code, Refusal
from ...pi.messages import parse, string
from ...protocol.messages import HANDSHAKE_SECONDS, MAX_FRAME, refusal_fields
from ...protocol.parsing import request_from
from ..roster.registry import Roster
from ..services import Services
from ..workers.extension_link import CLOSED, Channel
from .attach import serve_terminal
from .extension_calls import Calls
from .feed import Subscription
from .requests import Desk
from .users_pi import Guest

log = logging.getLogger(__name__)

# A client that takes no frame for this long is dropped. It can reconnect.
_SEND_SECONDS = 20
_REQUESTS_AT_ONCE = 64


class Gateway:
    def __init__(
        self, roster: Roster, calls: Calls, new_desk: Callable[[Subscription], Desk], nursery: trio.Nursery
    ) -> None:
        self._calls = calls
        self._new_desk = new_desk
        self._roster = roster
        # Requests run here, so that one is finished even if its client leaves.
        self._nursery = nursery
        self.clients = 0

    async def serve_client(self, stream: trio.SocketStream) -> None:
        await self._roster.recovered.wait()
        self.clients += 1
        self._roster.announce_change()
        try:
            async with trio.open_nursery() as nursery:
                with trio.fail_after(HANDSHAKE_SECONDS):
                    handshake = await trio_websocket.wrap_server_stream(
                        nursery, stream, max_message_size=MAX_FRAME, receive_buffer_size=1 << 18
                    )
                    socket = await handshake.accept()
                with (
                    self._roster.services.feed.subscription() as subscription,
                    closing(self._new_desk(subscription)) as desk,
                ):
                    client = _Client(socket, subscription, desk, self._roster.services)
                    nursery.start_soon(client.write)
                    await client.read(self._nursery)
        except* (trio_websocket.ConnectionClosed, trio.TooSlowError, *CLOSED):
            pass
        finally:
            self.clients -= 1
            self._roster.announce_change()

    async def serve_bridge(self, stream: trio.SocketStream) -> None:
        channel, hello = Channel(stream), {}
        with trio.move_on_after(self._roster.services.settings.start_seconds):
            hello = await channel.hello()
        if worker := self._roster.services.workshop.workers.get(string(hello.get("worker"))):
            await worker.serve_bridge(channel, self._calls.answer_worker)
            return
        await self._roster.recovered.wait()
        if hello.get("type") == "terminal":
            await serve_terminal(self._roster, channel, hello)
        elif hello.get("type") == "guest":
            await Guest(self._roster, channel, hello).serve(self._calls.answer)


class _Client:
    def __init__(
        self,
        socket: trio_websocket.WebSocketConnection,
        subscription: Subscription,
        desk: Desk,
        services: Services,
    ) -> None:
        self._socket = socket
        self._subscription = subscription
        self._desk = desk
        self._services = services
        self._responses: deque[str] = deque()
        self._room = trio.Semaphore(_REQUESTS_AT_ONCE)

    async def read(self, nursery: trio.Nursery) -> None:
        while True:
            frame = await self._socket.get_message()
            await self._room.acquire()
            # Started in order, so that one client's replies reach a mailbox in order.
            await nursery.start(self._respond, parse(frame.encode() if isinstance(frame, str) else frame))

    async def _respond(self, frame: dict[str, Any], task_status: trio.TaskStatus[None]) -> None:
        task_status.started()
        response = {"id": frame.get("id")}
        try:
            result = await self._desk.handle(request_from(frame.get("request")))
            encoded = json.dumps(response | {"result": result})
        except Refusal as refusal:
            encoded = json.dumps(response | refusal_fields(refusal), default=str)
        except Exception:
            log.exception("A request crashed")
            crash = Refusal(f"Internal error. See {self._services.address.log_file}.", Code.INTERNAL)
            encoded = json.dumps(response | refusal_fields(crash))
        self._responses.append(encoded)
        self._subscription.wake.set()

    async def write(self) -> None:
        await self._send(
            json.dumps({"version": __version__, "pid": os.getpid(), "warnings": self._services.warnings})
        )
        subscription = self._subscription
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

    async def _send(self, frame: str) -> None:
        with trio.fail_after(_SEND_SECONDS):
            await self._socket.send_message(frame)
