"""Tells clients what there is on this machine, so that they need read no file and start no program."""

from ...persistence.node_board import has_views
from ...persistence.settings import settings_file
from ...protocol.surroundings import (
    AgentJson,
    AgentsJson,
    BoardSettingsJson,
    DescribeAgents,
    DescribePi,
    ListPaths,
    PiSetupJson,
    ReadBoardSettings,
)
from ...protocol.wire import to_json
from ...workspace.path_listing import paths_in
from ..parts import Parts
from ..roster.caller import Caller
from .table import answers


@answers(ListPaths)
async def list_paths(_: Parts, request: ListPaths, caller: Caller) -> list[str]:
    return await paths_in(request.cwd, caller.sender.variables)


@answers(DescribePi)
async def describe_pi(parts: Parts, request: DescribePi, caller: Caller) -> PiSetupJson | None:
    setup = await parts.pi_setups.of(caller.sender, request.cwd, (request.foreground, request.background))
    return {"commands": setup.commands, "plain": setup.plain, "boxed": setup.boxed} if setup else None


@answers(DescribeAgents)
async def describe_agents(parts: Parts, request: DescribeAgents, caller: Caller) -> AgentsJson:
    catalogue = await parts.starter.agents.catalogue(request.cwd, caller.sender)
    untrusted = [
        f"{agent.source} is not trusted. Use /trust in Pi, or `run --trust`."
        for agent in catalogue.untrusted.values()
    ]
    agents: list[AgentJson] = [
        {
            "name": agent.name,
            "description": agent.description,
            "source": agent.source,
            "tools": None if agent.tools is None else list(agent.tools),
            "model": agent.model,
            "thinking": agent.thinking,
            "read_only": agent.restrictions.read_only,
            "denied_tools": list(agent.restrictions.denied_tools),
        }
        for agent in catalogue.agents.values()
    ]
    return {"agents": agents, "problems": [*catalogue.problems, *untrusted]}


@answers(ReadBoardSettings)
async def read_board_settings(parts: Parts, _: ReadBoardSettings, __: Caller) -> BoardSettingsJson:
    parts.settings.reload()
    settings, root = parts.settings.current, parts.folders.root
    return {
        "file": str(settings_file(root)),
        "keys": {action: list(keys) for action, keys in settings.keys.items()},
        "commands": to_json(list(settings.commands)),
        "importable_store": str(root) if has_views(root) else None,
    }
