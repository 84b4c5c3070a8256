"""Passes a terminal's connection on to the machine that has its session, line by line."""

from contextlib import closing, suppress

import trio

from ...domain.errors import Refusal
from ...domain.rows.lookup import find
from ...pi.messages import Record, encode, mapping, string
from ...protocol.machines import Move
from ...protocol.transport.channels import Channel
from ..api.routing import answer, require_user
from ..machines.link import Link
from ..machines.machine import Machine
from ..machines.pipes import Unreachable
from ..parts import Parts
from ..roster.caller import Caller, Inside
from ..workers.attached_terminal import about_terminal
from ..workers.extension_link import CLOSED
from .attach import turn_away


async def relayed(parts: Parts, stream: trio.abc.Stream, hello: Record, inside: Inside | None) -> bool:
    """Serves a connection that is meant for another machine. Returns False if this one is not."""
    try:
        if (machine := await _machine_for(parts, hello, inside)) is None:
            return False
        if (link := await _link_unless_given_up(machine, stream)) is None:
            return True
        # Of the person's variables, only those that describe their terminal cross.
        variables = about_terminal(mapping(mapping(hello.get("environment")).get("variables")))
        session = hello.get("session") and find(parts.feed.rows, string(hello["session"])).id
        sent = hello | {"session": session, "environment": {"variables": variables}, "direct": False}
        with closing(link.open(sent)) as channel, suppress(*CLOSED):
            await _relay(stream, channel)
            if machine.link is not link:
                raise Unreachable(machine.name, "the link broke")
    except Refusal as refusal:
        await turn_away(stream, refusal)
    return True


async def _link_unless_given_up(machine: Machine, stream: trio.abc.Stream) -> Link | None:
    """A client says nothing more until it is answered, so anything from it means that it has hung up."""
    outcome: Link | Refusal | None = None

    async def report(reason: str) -> None:
        with suppress(*CLOSED):
            await stream.send_all(encode({"type": "waiting", "reason": reason}))

    async def reach() -> None:
        nonlocal outcome
        try:
            outcome = await machine.reach_for_program(report)
        except Refusal as refusal:
            outcome = refusal
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(reach)
        with suppress(*CLOSED):
            await stream.receive_some()
        nursery.cancel_scope.cancel()
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


async def _machine_for(parts: Parts, hello: Record, inside: Inside | None) -> Machine | None:
    machines, name = parts.machines, string(hello.get("machine"))
    if not (name or machines.links.by_name):
        return None
    session_id = None if name else find(parts.feed.rows, string(hello.get("session"))).id
    session = parts.directory.sessions.get(session_id or "")
    # One that is only here for now has its Pi where its runs are.
    place = session.journey.destination if session and hello.get("type") == "terminal" else None
    if session and not place:
        return None
    require_user(Caller(inside=inside))
    if session_id is None:
        return machines.links.find(name)
    if place or machines.bringer.is_moving(session_id):
        to = place or machines.rows.by_id[session_id].machine.name
        await answer(parts, Move(session_id, to), Caller(parts.environments.of(session_id)))
    remote = machines.rows.by_id.get(session_id)
    return remote.machine if remote else None


async def _relay(near: trio.abc.Stream, far: Channel) -> None:
    async def pass_on_input() -> None:
        with suppress(*CLOSED):
            while data := await near.receive_some():
                await far.send_all(data)
        far.close()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(pass_on_input)
        with suppress(*CLOSED):
            while line := await far.receive_line():
                await near.send_all(line)
        nursery.cancel_scope.cancel()
    # The link's own task hears of its end a moment after its channels do.
    await trio.sleep(0.01)
