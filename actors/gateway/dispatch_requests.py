"""Answers the requests that put a new row on the board, and those that help a person to write one."""

from pathlib import Path

import trio

from ...pi import adoptable, preferences
from ...pi.folders import agent_folder
from ...protocol.messages.adopting import Adopt, Import, ListAdoptable
from ...protocol.messages.starting import Dispatch, Fork, ListAgents, ListModels
from ...protocol.results import AdoptableJson, ImportJson, ModelsJson, RowJson
from ..dispatch.adoption import Adopter
from ..dispatch.agent_finder import AgentFinder
from ..dispatch.dispatcher import Dispatcher
from ..dispatch.forker import Forker
from ..dispatch.preflight import Preflight
from .feed import Feed
from .request_table import ConnectedClient, RequestTable


def add_dispatch_requests(
    table: RequestTable, dispatcher: Dispatcher, forker: Forker, adopter: Adopter, feed: Feed
) -> None:
    async def dispatch(request: Dispatch, client: ConnectedClient) -> RowJson:
        await dispatcher.dispatch(request.task, client.sender)
        return feed.json_of(request.task.id)

    async def fork(request: Fork, client: ConnectedClient) -> RowJson:
        await forker.fork(request, client.sender)
        return feed.json_of(request.id)

    async def adopt(request: Adopt, client: ConnectedClient) -> RowJson:
        return feed.json_of(await adopter.adopt(request, client.sender))

    async def list_adoptable(_: ListAdoptable, client: ConnectedClient) -> list[AdoptableJson]:
        on_board = {row.session_file for row in feed.rows.values() if row.session_file}
        found = await trio.to_thread.run_sync(adoptable.recent, client.sender, on_board)
        return [
            {"file": each.file, "title": each.title, "cwd": each.cwd, "modified": each.modified}
            for each in found
        ]

    async def import_views(request: Import, client: ConnectedClient) -> ImportJson:
        return await adopter.import_views(
            Path(client.sender.cwd, request.folder), client.sender, unconfined=request.unconfined
        )

    table.add(Dispatch, dispatch)
    table.add(Fork, fork)
    table.add(Adopt, adopt)
    table.add(ListAdoptable, list_adoptable)
    table.add(Import, import_views)


def add_choice_requests(table: RequestTable, preflight: Preflight, agents: AgentFinder) -> None:
    """Adds the lists from which a person chooses a task's model and agent."""

    async def list_models(request: ListModels, client: ConnectedClient) -> ModelsJson:
        folder, models = agent_folder(client.sender), await preflight.models(client.sender, request.cwd)
        scoped = preferences.scoped_models(folder, request.cwd, models)
        return {
            "default": preferences.starting_model(folder, request.cwd, models),
            "scoped": scoped,
            "models": models,
        }

    async def list_agents(request: ListAgents, client: ConnectedClient) -> dict[str, str]:
        catalogue = await agents.catalogue(request.cwd, client.sender)
        return {
            agent.name: agent.description for agent in {**catalogue.untrusted, **catalogue.agents}.values()
        }

    table.add(ListModels, list_models)
    table.add(ListAgents, list_agents)
