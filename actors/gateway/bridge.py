"""Serves bridge.sock, where the extension connects: in a worker, or in the user's own Pi."""

from functools import partial

import trio

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling import confined_permissions
from ...pi.messages import Record, mapping, string
from ...protocol.transport.frames import PROTOCOL
from ..api.enclosures import environment_of
from ..api.extension_calls import answer_call, answer_worker
from ..parts import Parts
from ..workers.extension_link import ExtensionLink
from .attach import turn_away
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
        # The user's own Pi delegates unconfined.
        await turn_away(stream, confined_permissions.refusal("attach"))
    elif hello.get("type") == "users_pi" and hello.get("protocol") == PROTOCOL:
        environment = environment_of(parts, Environment(**mapping(hello.get("environment"))), inside)
        await UsersPi(parts, link, hello, environment).serve(partial(answer_call, parts))
    elif "environment" in hello:
        # It would connect again at once if it were hung up on.
        await link.serve(_refuse_other_protocol, _ignore)


async def _refuse_other_protocol(_: Record) -> str:
    raise Refusal(
        "This Pi has another version's extension than the supervisor. Run `agent-board supervisor restart` "
        "and `agent-board install-extension`, and then /reload.",
        Code.VERSION_MISMATCH,
    )


async def _ignore(_: list[bytes]) -> None:
    pass
