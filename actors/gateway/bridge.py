"""Serves bridge.sock, where a worker's extension, the user's own Pi or an attaching terminal connects."""

from contextlib import suppress
from functools import partial

import trio

from ...domain.environment import Environment
from ...domain.scheduling import confined_permissions
from ...pi.messages import encode, mapping, string
from ...protocol.transport.frames import refusal_fields
from ..api.enclosures import environment_of
from ..api.extension_calls import answer_call, answer_worker
from ..parts import Parts
from ..workers.extension_link import CLOSED, ExtensionLink
from .attach import Attacher
from .peers import enclosure_of_peer
from .users_pi import UsersPi


async def serve_bridge(parts: Parts, stream: trio.abc.Stream) -> None:
    """Hands a connection to whatever its first line says that it is."""
    link, hello, inside = ExtensionLink(stream), {}, enclosure_of_peer(stream, parts.folders.root)
    with trio.move_on_after(parts.settings.current.start_seconds):
        hello = await link.hello()
    if worker := parts.workers.by_token.get(string(hello.get("worker"))):
        await worker.serve_bridge(link, partial(answer_worker, parts))
        return
    await parts.recovered.wait()
    if inside and inside.is_confined:
        # Through a terminal it could type into any session, and the user's own Pi delegates unconfined.
        await _turn_away(stream)
    elif hello.get("type") == "terminal":
        await Attacher(parts).serve(link, hello)
    elif hello.get("type") == "guest":
        environment = environment_of(parts, Environment(**mapping(hello.get("environment"))), inside)
        await UsersPi(parts, link, hello, environment).serve(partial(answer_call, parts))


async def _turn_away(stream: trio.abc.Stream) -> None:
    refusal = confined_permissions.refusal("attach")
    with suppress(*CLOSED):
        await stream.send_all(encode({"type": "closed", "reason": str(refusal), **refusal_fields(refusal)}))
