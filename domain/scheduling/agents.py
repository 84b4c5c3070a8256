"""Named agents: a prompt, tools and a model under one name."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from attrs import evolve, frozen

from ..errors import Code, Refusal
from ..pi_tools import READ_ONLY_TOOLS
from ..session.parts.launch import Launch
from ..text import one_line

# Not "@src/app.py", which names a file.
_MENTION = re.compile(r"\s*@([\w-]+)\s+(?=\S)")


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
    # Replaces Pi's own.
    system_prompt: str | None = None
    # A display name from agents.json, which it answers to as well.
    title: str | None = None


@frozen
class Catalogue:
    agents: Mapping[str, Agent]
    # The project's, which wait for the user to trust it.
    untrusted: Mapping[str, Agent]
    problems: tuple[str, ...]

    def get(self, name: str) -> Agent | None:
        return self.agents.get(name) or next(
            (a for a in self.agents.values() if name.lower() in (a.name.lower(), (a.title or "").lower())),
            None,
        )

    def is_meant_by(self, mention: str) -> bool:
        """Any other word after @ is just text. A slip in a reader's name must not start a writer."""
        names = [name.lower() for name in (*self.agents, *self.untrusted)]
        return bool(self.get(mention) or get_close_matches(mention.lower(), names, cutoff=0.75))

    def find(self, name: str) -> Agent:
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
        raise Refusal(
            f"There is no agent “{one_line(name, 40)}”. The agents are {', '.join(sorted(self.agents))}.",
            Code.NOT_FOUND,
        )

    def listing(self) -> str:
        lines = (f"- {agent.name}: {one_line(agent.description, 120)}" for agent in self.agents.values())
        return "\n".join(("Agents for board_delegate:", *lines))


def split_mention(text: str) -> tuple[str | None, str]:
    found = _MENTION.match(text)
    return (found[1], text[found.end() :]) if found else (None, text)


def launch_as(agent: Agent, launch: Launch) -> Launch:
    """What the dispatcher chose wins over the agent's own."""
    tools = agent.tools if launch.tools is None else launch.tools
    if launch.read_only and launch.tools is None and tools is not None:
        tools = tuple(tool for tool in tools if tool in READ_ONLY_TOOLS)
    return evolve(
        launch,
        agent=agent.name,
        tools=tools,
        model=launch.model or agent.model,
        thinking=launch.thinking or agent.thinking,
        instructions=agent.instructions,
        system_prompt=agent.system_prompt,
    )
