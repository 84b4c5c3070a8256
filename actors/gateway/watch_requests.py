"""Answers the requests that only look at sessions."""

from ...domain.rows.groups import board_order
from ...domain.rows.stream import LiveOutput
from ...protocol.messages.connection import Follow, Watch
from ...protocol.messages.sessions import Search, Show
from ...protocol.results import RowJson, SearchHitJson
from ..repository.watching.watchers import Watchers
from ..roster.directory import Directory
from ..search import TranscriptSearch
from ..workers.worker import WorkerRegistry
from .feed import Feed
from .request_table import ConnectedClient, RequestTable


def add_watch_requests(
    table: RequestTable,
    directory: Directory,
    feed: Feed,
    workers: WorkerRegistry,
    transcripts: TranscriptSearch,
    watchers: Watchers,
) -> None:
    async def show(request: Show, _: ConnectedClient) -> RowJson:
        session_id = directory.find(request.session).id
        await watchers.bring_up_to_date(session_id)
        return feed.json_of(session_id)

    async def watch(request: Watch, client: ConnectedClient) -> None:
        watchers.add_viewer(client)
        client.on_close.add(watchers.remove_viewer)
        # A listing is given the rows only once. The board, which asks for cards, would rather draw at once.
        if request.sessions is None and not request.cards:
            await watchers.bring_all_up_to_date()
        client.subscription.cards = [] if request.cards else None
        client.subscription.today = {} if request.today else None
        if request.sessions is not None:
            client.subscription.watch([directory.find(each).id for each in request.sessions], only=True)
        else:
            rows = (row for row in feed.rows.values() if request.archived or not row.archived)
            client.subscription.watch([row.id for row in sorted(rows, key=board_order)], only=False)

    async def follow(request: Follow, client: ConnectedClient) -> None:
        if not request.session:
            client.subscription.follow(None)
            return
        session_id = directory.find(request.session).id

        def stream() -> LiveOutput:
            worker = workers.by_session.get(session_id)
            return worker.decoder.live if worker else LiveOutput()

        client.subscription.follow((session_id, stream))

    async def search(request: Search, _: ConnectedClient) -> list[SearchHitJson]:
        files = {row.id: row.session_file for row in feed.rows.values() if row.session_file}
        found = await transcripts.find(files, request.text)
        return [
            {**feed.json_of(key), "excerpt": excerpt} for key, excerpt in found.items() if key in feed.rows
        ]

    table.add(Show, show)
    table.add(Watch, watch)
    table.add(Follow, follow)
    table.add(Search, search)
