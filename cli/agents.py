"""The `agents` verb."""

import click

from ..pi.folders import agent_folder
from ..protocol.transport.address import this_environment
from .arguments import absolute, json_option
from .printing import say, say_json, say_table
from .streams import only_prints


@click.command()
@click.option("--cwd", metavar="DIR", default=".", help="The project to look in. Default: here.")
@click.option("--brief", is_flag=True, hidden=True)
@json_option
@only_prints
def agents(cwd: str, brief: bool, as_json: bool) -> None:
    """List the named agents, and where each comes from."""
    from ..pi.agents import load_agents

    catalogue = load_agents(agent_folder(this_environment()), absolute(cwd))
    if brief:
        say(catalogue.listing())
        return
    for problem in catalogue.problems:
        say(problem, err=True)
    for agent in catalogue.untrusted.values():
        say(f"{agent.source} is not trusted. Use /trust in Pi, or `run --trust`.", err=True)
    found = catalogue.agents.values()
    if as_json:
        names = ("name", "description", "source", "tools", "model", "thinking")
        say_json(
            [
                {name: getattr(agent, name) for name in names}
                | {"read_only": agent.restrictions.read_only, "denied_tools": agent.restrictions.denied_tools}
                for agent in found
            ]
        )
    else:
        say_table([("NAME", "SOURCE", "DESCRIPTION"), *((a.name, a.source, a.description) for a in found)])
