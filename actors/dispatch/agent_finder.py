"""Finds the named agents that a task may use, and applies the one that it names."""

from functools import partial
from pathlib import Path

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.scheduling.agents import Catalogue, launch_as, split_mention
from ...domain.scheduling.tasks import Task
from ...pi.agents import load_agents
from ...pi.folders import agent_folder
from ..roster.directory import Directory


class AgentFinder:
    def __init__(self, directory: Directory, trees: Path) -> None:
        self._directory = directory
        self._trees = trees

    async def catalogue(self, cwd: str, environment: Environment, *, approved: bool = False) -> Catalogue:
        load = partial(load_agents, agent_folder(environment), self._home_of(cwd), approved=approved)
        return await trio.to_thread.run_sync(load)

    async def apply(self, task: Task, environment: Environment) -> Task:
        """Returns the task as its agent would run it: the one in its launch, or an @mention at its start."""
        mentioned, rest = split_mention(task.prompt)
        if task.launch.shell or not (task.launch.agent or mentioned):
            return task
        catalogue = await self.catalogue(task.cwd, environment, approved=task.trust)
        if task.launch.agent:
            return evolve(task, launch=launch_as(catalogue.find(task.launch.agent), task.launch))
        if mentioned and catalogue.is_meant_by(mentioned):
            return evolve(task, prompt=rest, launch=launch_as(catalogue.find(mentioned), task.launch))
        return task

    def _home_of(self, cwd: str) -> str:
        """Leads out of a worktree, whose copy of the project's agents a session could have written."""
        for session in self._directory.sessions.values() if Path(cwd).is_relative_to(self._trees) else ():
            work = session.work
            if work.worktree and work.trust_as and Path(cwd).is_relative_to(work.worktree.path):
                return work.trust_as
        return cwd
