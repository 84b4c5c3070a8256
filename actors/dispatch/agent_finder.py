"""Finds the named agents that a task may use, and applies the one that it names."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...domain.scheduling.agents import Agent, Catalogue, launch_as, split_mention
from ...domain.task import Task
from ...pi.agents import load_agents
from ...pi.folders import agent_folder
from ..hub import Hub


class AgentFinder:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def catalogue(self, cwd: str, environment: Environment, *, approved: bool = False) -> Catalogue:
        load = partial(load_agents, agent_folder(environment), self._home_of(cwd), approved=approved)
        return await trio.to_thread.run_sync(load)

    async def apply(self, task: Task, environment: Environment) -> Task:
        """Returns the task as its agent would run it: the one in its launch, or an @mention at its start."""
        task, agent = await self._choose(task, environment)
        return replace(task, launch=launch_as(agent, task.launch)) if agent else task

    async def apply_to_child(self, task: Task, environment: Environment) -> Task:
        """Does as `apply`, and makes the task read-only unless it or its agent asks for tools."""
        task, agent = await self._choose(task, environment)
        launch = launch_as(agent, task.launch) if agent else task.launch
        asks_for_tools = launch.tools is not None or (agent and agent.restrictions.all_tools)
        return replace(task, launch=launch if asks_for_tools else replace(launch, read_only=True))

    async def _choose(self, task: Task, environment: Environment) -> tuple[Task, Agent | None]:
        """Returns the task without any @mention of an agent, and the agent that it names."""
        mentioned, rest = split_mention(task.prompt)
        if task.launch.shell or not (task.launch.agent or mentioned):
            return task, None
        catalogue = await self.catalogue(task.cwd, environment, approved=task.trust)
        if task.launch.agent:
            return task, catalogue.find(task.launch.agent)
        if mentioned and catalogue.is_meant_by(mentioned):
            return replace(task, prompt=rest), catalogue.find(mentioned)
        return task, None

    def _home_of(self, cwd: str) -> str:
        """Leads out of a worktree, whose copy of the project's agents a session could have written."""
        is_in_worktree = any(map(Path(cwd).is_relative_to, self._hub.trees.all))
        for session in self._hub.directory.sessions.values() if is_in_worktree else ():
            work = session.work
            if work.worktree and work.trust_as and Path(cwd).is_relative_to(work.worktree.path):
                return work.trust_as
        return cwd
