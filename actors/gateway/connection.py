"""One client's or hub's connection for requests: frames in, and responses and changes out."""

import json
import logging
from collections import deque
from collections.abc import Awaitable, Callable

import trio

from ...domain.errors import Refusal
from ...pi.messages import parse
from ...protocol.request import Json
from ...protocol.transport.frames import refusal_fields
from ..api.routing import answer
from ..api.table import request_from
from ..kernel.mailbox import internal_error
from ..parts import Parts
from ..roster.caller import Caller

log = logging.getLogger(__name__)
# Once a client has this many responses outstanding, its further requests are left unread.
_REQUESTS_AT_ONCE, _HUBS_REQUESTS_AT_ONCE = 64, 4096


class Connection:
    def __init__(self, client: Caller, parts: Parts, send: Callable[[str], Awaitable[None]]) -> None:
        self._client = client
        self._parts = parts
        self._send = send
        self._responses: deque[str] = deque()
        self._room = client.room = trio.Semaphore(_HUBS_REQUESTS_AT_ONCE if client.hub else _REQUESTS_AT_ONCE)

    async def take(self, frame: bytes) -> None:
        await self._room.acquire()
        # Requests run in a nursery of their own, so that one is finished even if its client leaves. They are
        # started in order, so that one client's replies reach a mailbox in order.
        await self._parts.branches["requests"].nursery.start(self._respond, parse(frame))

    async def write(self) -> None:
        subscription = self._client.pushed
        while True:
            await subscription.wake.wait()
            subscription.wake = trio.Event()
            # Rows go first, so that a client has seen what its request did by the time it is answered. A hub
            # answers its own clients from those rows, and so gets them all.
            responses, self._responses = self._responses, deque()
            while frame := subscription.next_frame():
                await self._send(frame)
                if not self._client.hub:
                    subscription.wake.set()
                    break
            for response in responses:
                await self._send(response)
                self._room.release()

    async def _respond(self, frame: Json, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()
        response = await _response_to(self._parts, frame, self._client)
        self._responses.append(response)
        self._client.pushed.wake.set()


async def _response_to(parts: Parts, frame: Json, client: Caller) -> str:
    response = {"id": frame.get("id")}
    try:
        return json.dumps(
            response | {"result": await answer(parts, request_from(frame.get("request")), client)}
        )
    except Refusal as refusal:
        return json.dumps(response | refusal_fields(refusal), default=str)
    except Exception:
        log.exception("A request crashed")
        return json.dumps(response | refusal_fields(internal_error()))
