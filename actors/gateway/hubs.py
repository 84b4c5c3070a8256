"""A machine's end of a hub's link. Each channel is served as a connection to the socket would be.

`agent-board pipe` connects for the hub, and adds this machine's login environment to its hello.
"""

import logging
from contextlib import ExitStack, closing, nullcontext
from dataclasses import asdict, replace

import trio

from ... import __version__
from ...domain.environment import Environment
from ...domain.errors import Refusal, as_refusal
from ...domain.machines import REPLICAS
from ...pi.messages import Record, encode, mapping, parse, sequence, string
from ...protocol.links import LINK, RESTART_THERE, LinkGreeting
from ...protocol.transport.channels import Channel, Channels
from ...protocol.transport.frames import refusal_fields
from ...workspace.carrying.parcels import new_parcel
from ...workspace.confinement import bubblewrap
from ..api.links import forget_moves
from ..api.routing import answer
from ..api.table import request_from
from ..kernel.locks import KeyedLock
from ..kernel.mailbox import internal_error
from ..machines.link import receive_parcel, send_parcel
from ..parts import Parts
from ..roster.caller import Caller
from ..workers.extension_link import CLOSED, ExtensionLink
from .attach import Attacher
from .connection import Connection
from .programs import serve_program

log = logging.getLogger(__name__)


class Hubs:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._turns = KeyedLock()
        self._links: dict[str, trio.CancelScope] = {}

    async def serve(self, stream: trio.abc.Stream, hello: Record) -> None:
        parts, hub = self._parts, string(hello.get("hub"))
        if hello.get("link") != LINK:
            error = f"its supervisor is of another version ({__version__}). {RESTART_THERE}"
            await stream.send_all(encode({"error": error, "link": LINK}))
            return
        environment = Environment(**mapping(hello.get("environment")))
        if parts.job:
            environment = parts.job.environment_with(mapping(hello.get("variables")))
        elif hello.get("is_pod"):
            # Each pod is new, and lacks the environments that the last one kept.
            for session_id in (
                each for each in parts.directory.sessions if not parts.environments.kept(each)
            ):
                parts.environments.keep(session_id, environment)
        # Nothing that was asked over an earlier link may take effect once this one has been answered.
        self._links.get(hub, trio.CancelScope()).cancel()
        with trio.CancelScope() as self._links[hub], parts.clerk.linked() if parts.clerk else nullcontext():
            async with self._turns[hub], trio.open_nursery() as nursery:
                await stream.send_all(encode(dict(await self._greeting(environment))))
                await forget_moves(parts, hub, list(map(string, sequence(hello.get("moves")))))
                await Channels(
                    stream, lambda each: nursery.start_soon(self._serve, each, hub, environment)
                ).run()
                nursery.cancel_scope.cancel()

    async def _greeting(self, environment: Environment) -> LinkGreeting:
        links = self._parts.machines.links
        await links.store_identity()
        return {
            "link": LINK,
            "version": __version__,
            "identity": links.identity,
            "replicas": str(self._parts.trees.current / REPLICAS),
            "why_unconfined": await trio.to_thread.run_sync(bubblewrap.why_not, environment.variables),
            "is_clerk": self._parts.clerk is not None,
        }

    async def _serve(self, channel: Channel, hub: str, environment: Environment) -> None:
        try:
            with closing(channel):
                hello = parse(await channel.receive_line())
                match hello.get("type"):
                    case "requests":
                        await self._serve_requests(channel, Caller(environment, hub=hub))
                    case "give" | "take":
                        await self._serve_transfer(channel, hello, Caller(environment, hub=hub))
                    case "terminal":
                        variables = environment.variables | mapping(
                            mapping(hello.get("environment")).get("variables")
                        )
                        hello["environment"] = asdict(replace(environment, variables=variables))
                        with self._parts.demand.visit():
                            await Attacher(self._parts).serve(ExtensionLink(channel), hello)
                    case "program":
                        with self._parts.demand.visit():
                            await serve_program(self._parts, channel, hello, Caller(environment, hub=hub))
        except* CLOSED:
            pass
        except* Exception:
            log.exception("A channel's task crashed")

    async def _serve_requests(self, channel: Channel, caller: Caller) -> None:
        async def send(frame: str) -> None:
            await channel.send_all(f"{frame}\n".encode())

        with self._parts.feed.subscription() as caller.subscription, closing(caller):
            connection = Connection(caller, self._parts, send)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(connection.write)
                while line := await channel.receive_line():
                    await connection.take(line)
                nursery.cancel_scope.cancel()

    async def _serve_transfer(self, channel: Channel, hello: Record, caller: Caller) -> None:
        with ExitStack() as cleanup:
            try:
                parcel = caller.parcel = cleanup.enter_context(new_parcel(self._parts.folders.parcels))
                if hello["type"] == "give":
                    await receive_parcel(channel, parcel)
                await answer(self._parts, request_from(hello.get("request")), caller)
            except (Refusal, OSError) as error:
                await channel.send_all(encode(refusal_fields(as_refusal(error))))
            except CLOSED:
                raise
            except Exception:
                log.exception("A request crashed")
                await channel.send_all(encode(refusal_fields(internal_error())))
            else:
                await channel.send_all(encode({"result": None}))
                if hello["type"] == "take":
                    await send_parcel(channel, parcel)
            # Closing first would lose what is still on its way.
            await channel.receive_some()
