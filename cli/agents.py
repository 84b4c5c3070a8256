"""The `agents` verb."""

import click

from ..pi.folders import agent_folder
from ..protocol.surroundings import DescribeAgents
from ..protocol.transport.address import this_environment
from .arguments import absolute, json_option
from .connection import client
from .printing import say, say_json, say_table
from .streams import only_prints


@click.command()
@click.option("--cwd", metavar="DIR", default=".", help="The project to look in. Default: here.")
@click.option("--brief", is_flag=True, hidden=True)
@json_option
@only_prints
def agents(cwd: str, brief: bool, as_json: bool) -> None:
    """List the named agents, and where each comes from."""
    if brief:
        # For the extension in the user's own Pi, whose first prompt must not start a supervisor.
        from ..pi.agents import load_agents

        say(load_agents(agent_folder(this_environment()), absolute(cwd)).listing())
        return
    found = client().ask(DescribeAgents(absolute(cwd)))
    for problem in found["problems"]:
        say(problem, err=True)
    if as_json:
        say_json(found["agents"])
    else:
        lines = ((agent["name"], agent["source"], agent["description"]) for agent in found["agents"])
        say_table([("NAME", "SOURCE", "DESCRIPTION"), *lines])
