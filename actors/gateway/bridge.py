"""Serves bridge.sock, where a worker's extension, the user's own Pi or an attaching terminal connects."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

import trio

from ...domain.environment import Environment
from ...domain.scheduling import confined_permissions
from ...pi.messages import Record, encode, mapping, string
from ...protocol.frames import refusal_fields
from ..live_settings import LiveSettings
from ..workers.extension_link import CLOSED, ExtensionLink
from ..workers.worker import WorkerRegistry
from .attach import Attacher
from .enclosed_clients import EnclosedClients
from .extension_calls import ExtensionCalls
from .users_pi import UsersPi


class Bridge:
    def __init__(
        self,
        workers: WorkerRegistry,
        calls: ExtensionCalls,
        attacher: Attacher,
        new_users_pi: Callable[[ExtensionLink, Record], UsersPi],
        enclosed: EnclosedClients,
        settings: LiveSettings,
        recovered: trio.Event,
    ) -> None:
        self._workers = workers
        self._calls = calls
        self._attacher = attacher
        self._new_users_pi = new_users_pi
        self._enclosed = enclosed
        self._settings = settings
        self._recovered = recovered

    async def serve(self, stream: trio.abc.Stream) -> None:
        """Hands a connection to whatever its first line says that it is."""
        link, hello, inside = ExtensionLink(stream), {}, self._enclosed.of_peer(stream)
        with trio.move_on_after(self._settings.current.start_seconds):
            hello = await link.hello()
        if worker := self._workers.by_token.get(string(hello.get("worker"))):
            await worker.serve_bridge(link, self._calls.answer_worker)
            return
        await self._recovered.wait()
        if inside and inside.is_confined:
            # Through a terminal it could type into any session, and the user's own Pi delegates unconfined.
            await _turn_away(stream)
        elif hello.get("type") == "terminal":
            await self._attacher.serve(link, hello)
        elif hello.get("type") == "guest":
            if inside:
                sent = Environment(**mapping(hello.get("environment")))
                hello["environment"] = asdict(self._enclosed.behind_fence(sent, inside))
            await self._new_users_pi(link, hello).serve(self._calls.answer)


async def _turn_away(stream: trio.abc.Stream) -> None:
    refusal = confined_permissions.refusal("attach")
    with suppress(*CLOSED):
        await stream.send_all(encode({"type": "closed", "reason": str(refusal), **refusal_fields(refusal)}))
