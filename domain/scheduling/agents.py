"""An agent is a prompt, tools and a model under one name. This finds one and applies it to a task."""

import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

from attrs import frozen

from ..errors import Code, Refusal
from ..pi_tools import READ_ONLY_TOOLS
from ..task import Launch
from ..text import one_line

# This matches "@name" at the start of a task, but not "@src/app.py", which names a file.
_MENTION = re.compile(r"\s*@([\w-]+)\s+(?=\S)")


@frozen
class Restrictions:
    """What an agent's file says that it may do, beside its list of tools."""

    read_only: bool = False
    # It asks for all tools in so many words, and so may write even as a child.
    all_tools: bool = False
    # These are as in a `Launch`.
    denied_tools: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    timeout: float | None = None


@frozen
class Agent:
    name: str
    description: str
    # "bundled", or the file that defines it.
    source: str
    tools: tuple[str, ...] | None = None
    model: str | None = None
    thinking: str | None = None
    instructions: str | None = None
    # This replaces Pi's own system prompt.
    system_prompt: str | None = None
    # A display name from agents.json, which it answers to as well.
    title: str | None = None
    restrictions: Restrictions = Restrictions()


@frozen
class Catalogue:
    """The agents that are defined for one directory, by name."""

    agents: Mapping[str, Agent]
    # The project's own agents, which can't be used until the user trusts the project.
    untrusted: Mapping[str, Agent]
    # What was wrong with the definitions that could not be read.
    problems: tuple[str, ...]
    # Which of those problems keeps each agent from being used, by its name in lower case.
    refused: Mapping[str, str]

    def get(self, name: str) -> Agent | None:
        """Returns the agent with this name, or else one whose name or title differs only in case."""
        if name in self.agents:
            return self.agents[name]
        for agent in self.agents.values():
            if name.lower() in (agent.name.lower(), (agent.title or "").lower()):
                return agent
        return None

    def is_meant_by(self, mention: str) -> bool:
        """True if the word after an @ is an agent's name, or nearly. Any other word is just text.

        A near miss counts, so that it is refused: a slip in a reader's name must not start a writer.
        """
        names = [name.lower() for name in (*self.agents, *self.untrusted, *self.refused)]
        return bool(self.get(mention) or get_close_matches(mention.lower(), names, cutoff=0.75))

    def find(self, name: str) -> Agent:
        """Returns the agent that `get` does, or refuses and says why there is none."""
        if agent := self.get(name):
            return agent
        if agent := self.untrusted.get(name):
            raise Refusal(
                f"The agent {name} comes from {agent.source}, which is not trusted. Read it, "
                "then add --trust.",
                Code.UNTRUSTED,
                agent=name,
                source=agent.source,
            )
        if problem := self.refused.get(name.lower()):
            raise Refusal(problem, Code.INVALID, agent=name)
        raise Refusal(
            f"There is no agent “{one_line(name, 40)}”. The agents are {', '.join(sorted(self.agents))}.",
            Code.NOT_FOUND,
        )

    def listing(self) -> str:
        """Returns the text that tells a model which agents it can delegate to."""
        lines = (f"- {agent.name}: {one_line(agent.description, 120)}" for agent in self.agents.values())
        return "\n".join(("Agents for board_delegate:", *lines))


def split_mention(text: str) -> tuple[str | None, str]:
    """Returns the name in a leading "@name", if there is one, and the rest of the text."""
    found = _MENTION.match(text)
    return (found[1], text[found.end() :]) if found else (None, text)


def launch_as(agent: Agent, launch: Launch) -> Launch:
    """Returns the launch with an agent's settings filled in.

    What the dispatcher chose wins over those, except that it can't give the agent a tool that it is denied.
    """
    restrictions = agent.restrictions
    for tool in (name.removeprefix("+") for name in launch.tools or ()):
        if tool in restrictions.denied_tools or (restrictions.read_only and tool not in READ_ONLY_TOOLS):
            raise Refusal(
                f"The agent {agent.name} may not use {one_line(tool, 40)}. Choose other tools.",
                Code.NOT_ALLOWED,
            )
    tools = agent.tools if launch.tools is None else launch.tools
    if launch.read_only and launch.tools is None and tools is not None:
        tools = tuple(tool for tool in tools if tool in READ_ONLY_TOOLS)
    timeouts = [seconds for seconds in (launch.timeout, restrictions.timeout) if seconds is not None]
    return replace(
        launch,
        agent=agent.name,
        tools=tools,
        read_only=launch.read_only or restrictions.read_only,
        denied_tools=restrictions.denied_tools or launch.denied_tools,
        withheld=restrictions.withheld or launch.withheld,
        timeout=min(timeouts, default=None),
        model=launch.model or agent.model,
        thinking=launch.thinking or agent.thinking,
        instructions=agent.instructions,
        system_prompt=agent.system_prompt,
    )
