"""Answers the requests that open a connection, and those that only look at sessions."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

import trio

from ...domain.errors import Refusal
from ...domain.rows.groups import board_order
from ...domain.rows.lookup import find
from ...domain.rows.stream import LiveOutput
from ...protocol.rows import RowJson
from ...protocol.watching import Follow, Hello, Search, SearchHitJson, Show, Watch
from ...protocol.wire import live_from
from ..machines.link import Link
from ..machines.links import Links
from ..machines.machine import Machine
from ..machines.pipes import Unreachable
from ..parts import Parts
from ..roster.caller import Caller
from .enclosures import environment_of
from .table import answers

_SEARCH_SECONDS = 3.0


@answers(Hello)
async def hello(parts: Parts, request: Hello, caller: Caller) -> None:
    caller.environment = environment_of(parts, request.environment, caller.inside)
    # A wrong file refuses only a dispatch, so that sessions can still be stopped.
    with suppress(Refusal):
        parts.settings.reload()


@answers(Show)
async def show(parts: Parts, request: Show, _: Caller) -> RowJson:
    session_id = find(parts.feed.rows, request.session).id
    await parts.watchers.bring_up_to_date(session_id)
    await parts.forecasts.look_for_edits([session_id])
    return parts.feed.json_of(session_id)


@answers(Watch)
async def watch(parts: Parts, request: Watch, caller: Caller) -> None:
    parts.watchers.add_viewer(caller)
    caller.on_close.add(parts.watchers.remove_viewer)
    # A listing is given the rows only once. The board, which asks for cards, would rather draw at once.
    if request.sessions is None and not request.cards:
        await parts.watchers.bring_all_up_to_date()
        await parts.forecasts.look_for_edits()
    elif request.cards:
        parts.branches["requests"].start(parts.forecasts.look_for_edits)
    caller.pushed.cards = [] if request.cards else None
    caller.pushed.today = {} if request.today else None
    if request.sessions is not None:
        caller.pushed.watch([find(parts.feed.rows, each).id for each in request.sessions], only=True)
    else:
        rows = (row for row in parts.feed.rows.values() if request.archived or not row.archived)
        caller.pushed.watch([row.id for row in sorted(rows, key=board_order)], only=False)


@answers(Follow)
async def follow(parts: Parts, request: Follow, caller: Caller) -> None:
    if caller.following:
        caller.following.cancel()
    if not request.session:
        caller.pushed.follow(None)
        return
    session_id, elsewhere = find(parts.feed.rows, request.session).id, [LiveOutput()]

    def stream() -> LiveOutput:
        worker = parts.workers.by_session.get(session_id)
        return worker.decoder.live if worker else elsewhere[0]

    def on_live(live: LiveOutput) -> None:
        elsewhere[0] = live
        caller.pushed.stream_changed(session_id)

    caller.pushed.follow((session_id, stream))
    if parts.machines.links.by_name and not (caller.hub or caller.is_closed):
        caller.following = scope = trio.CancelScope()
        parts.branches["requests"].start(
            partial(_follow_elsewhere, parts.machines.links, session_id, on_live, scope)
        )


async def _follow_elsewhere(
    links: Links, session_id: str, on_live: Callable[[LiveOutput], None], scope: trio.CancelScope
) -> None:
    """Passes on what a session writes whenever it is on a machine that is linked."""

    def link_to_it() -> Link | None:
        remote = links.rows.by_id.get(session_id)
        return remote.machine.link if remote and session_id not in links.rows.expected else None

    with scope:
        while True:
            await links.changed.until(link_to_it)
            link = link_to_it()
            assert link
            with (
                suppress(Unreachable),
                closing(link.open_line(lambda frame: on_live(live_from(frame["live"])))) as line,
            ):
                with suppress(Refusal):
                    await line.ask(Follow(session_id))
                await links.changed.until(lambda: link_to_it() is not link)  # noqa: B023
            on_live(LiveOutput())
            await links.changed.until(lambda: link_to_it() is not link)  # noqa: B023


@answers(Search)
async def search(parts: Parts, request: Search, caller: Caller) -> list[SearchHitJson]:
    """Each machine searches its own. For one that does not answer in a moment, the hub's copies stand in."""
    feed, machines = parts.feed, parts.machines
    elsewhere: dict[str, dict[str, str]] = {}

    async def ask(machine: Machine) -> None:
        with trio.move_on_after(_SEARCH_SECONDS), suppress(Refusal):
            hits = await (await machine.reach(in_passing=True)).ask(request)
            elsewhere[machine.name] = {each["id"]: each["excerpt"] for each in hits}

    async with trio.open_nursery() as nursery:
        for machine in () if caller.hub else machines.links.by_name.values():
            nursery.start_soon(ask, machine)
    files = {row.id: row.session_file for row in feed.rows.values() if row.session_file}
    for session_id in files.keys() & machines.rows.by_id.keys():
        copy = machines.copies.conversation_of(session_id)
        if machines.rows.by_id[session_id].machine.name not in elsewhere and copy.exists():
            files[session_id] = str(copy)
        else:
            del files[session_id]
    found = await parts.search.find(files, request.text)
    found |= {key: excerpt for hits in elsewhere.values() for key, excerpt in hits.items()}
    return [{**feed.json_of(key), "excerpt": excerpt} for key, excerpt in found.items() if key in feed.rows]
