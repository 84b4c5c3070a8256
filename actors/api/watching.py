"""Answers the requests that open a connection, and those that only look at sessions."""

from contextlib import suppress

from ...domain.errors import Refusal
from ...domain.rows.groups import board_order
from ...domain.rows.stream import LiveOutput
from ...protocol.rows import RowJson
from ...protocol.watching import Follow, Hello, Search, SearchHitJson, Show, Watch
from ..parts import Parts
from ..roster.caller import Caller
from .enclosures import environment_of
from .table import answers


@answers(Hello)
async def hello(parts: Parts, request: Hello, caller: Caller) -> None:
    caller.environment = environment_of(parts, request.environment, caller.inside)
    # A wrong file refuses only a dispatch, so that sessions can still be stopped.
    with suppress(Refusal):
        parts.settings.reload()


@answers(Show)
async def show(parts: Parts, request: Show, _: Caller) -> RowJson:
    session_id = parts.directory.find(request.session).id
    await parts.watchers.bring_up_to_date(session_id)
    return parts.feed.json_of(session_id)


@answers(Watch)
async def watch(parts: Parts, request: Watch, caller: Caller) -> None:
    parts.watchers.add_viewer(caller)
    caller.on_close.add(parts.watchers.remove_viewer)
    # A listing is given the rows only once. The board, which asks for cards, would rather draw at once.
    if request.sessions is None and not request.cards:
        await parts.watchers.bring_all_up_to_date()
    caller.pushed.cards = [] if request.cards else None
    caller.pushed.today = {} if request.today else None
    if request.sessions is not None:
        caller.pushed.watch([parts.directory.find(each).id for each in request.sessions], only=True)
    else:
        rows = (row for row in parts.feed.rows.values() if request.archived or not row.archived)
        caller.pushed.watch([row.id for row in sorted(rows, key=board_order)], only=False)


@answers(Follow)
async def follow(parts: Parts, request: Follow, caller: Caller) -> None:
    if not request.session:
        caller.pushed.follow(None)
        return
    session_id = parts.directory.find(request.session).id

    def stream() -> LiveOutput:
        worker = parts.workers.by_session.get(session_id)
        return worker.decoder.live if worker else LiveOutput()

    caller.pushed.follow((session_id, stream))


@answers(Search)
async def search(parts: Parts, request: Search, _: Caller) -> list[SearchHitJson]:
    feed = parts.feed
    files = {row.id: row.session_file for row in feed.rows.values() if row.session_file}
    found = await parts.search.find(files, request.text)
    return [{**feed.json_of(key), "excerpt": excerpt} for key, excerpt in found.items() if key in feed.rows]
