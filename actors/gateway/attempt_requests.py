"""Answers the requests that start several sessions at once, and the one that picks among attempts."""

import trio

from ...domain.errors import Code, Refusal
from ...domain.scheduling import attempts, each
from ...domain.session import commands
from ...protocol.messages.sessions import PickAttempt
from ...protocol.messages.starting import DispatchEach, DispatchMany
from ...protocol.results import PickJson, RowJson
from ..dispatch.batches import BatchDispatcher
from ..repository.repositories import Repositories
from ..roster.directory import Directory
from ..roster.router import Router
from .feed import Feed
from .request_table import ConnectedClient, RequestTable


def add_attempt_requests(
    table: RequestTable,
    batches: BatchDispatcher,
    directory: Directory,
    router: Router,
    repositories: Repositories,
    feed: Feed,
) -> None:
    # Two picks at once could otherwise each archive the other's choice.
    picking = trio.Lock()

    async def dispatch_many(request: DispatchMany, client: ConnectedClient) -> list[RowJson]:
        await batches.dispatch(request.tasks, client.sender, as_rivals=request.as_rivals)
        return [feed.json_of(task.id) for task in request.tasks]

    async def dispatch_each(request: DispatchEach, client: ConnectedClient) -> RowJson:
        tasks = each.tasks_for(request.task, request.items)
        await batches.dispatch(tasks, client.sender, as_rivals=False)
        return feed.json_of(tasks[0].id)

    async def pick(request: PickAttempt, client: ConnectedClient) -> PickJson:
        async with picking:
            kept = directory.find(request.session)
            if not kept.rivals:
                raise Refusal(
                    f"{kept.id} has no rivals to pick it over. `agent-board run --models A,B` starts some.",
                    Code.WRONG_STATE,
                )
            if kept.archived:
                repositories.require_restorable(kept)
                await router.ask(kept.id, commands.Restore(), client.environment)
            # Its name will be the message of its commits, in which the model has no place.
            name, _ = attempts.split_name(kept.name, kept.launch.model)
            await router.ask(kept.id, commands.Rename(name), client.environment)
            rivals = [directory.sessions[key] for key in kept.rivals if key in directory.sessions]
            for rival in rivals:
                if not rival.archived:
                    await router.ask(rival.id, commands.Archive(), client.environment)
                    await router.stop_children(rival.id)
                    await repositories.stop(rival)
        return {"id": kept.id, "archived": [rival.id for rival in rivals]}

    table.add(DispatchMany, dispatch_many)
    table.add(DispatchEach, dispatch_each)
    table.add(PickAttempt, pick)
