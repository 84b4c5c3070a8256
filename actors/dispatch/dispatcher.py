"""Putting new sessions on the board."""

import os
import time
from functools import partial
from pathlib import Path

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.rows.lookup import find
from ...domain.scheduling import placement, tasks
from ...domain.scheduling.agents import Catalogue, launch_as, split_mention
from ...domain.scheduling.new_session import new_session
from ...domain.scheduling.tasks import Task
from ...domain.session import commands, events
from ...domain.session.lifecycle import Input
from ...domain.session.parts.family import Deferred, Lineage
from ...domain.session.record import Session
from ...domain.text import one_line, plural
from ...domain.worktree import Checkout
from ...pi import session_file
from ...pi.agents import load_agents
from ...pi.folders import agent_folder, new_session_file
from ...workspace import checkouts
from ...workspace.runner import Git
from ..roster.registry import Roster

in_thread = trio.to_thread.run_sync


class Dispatcher:
    """Acts in one dispatcher's environment."""

    def __init__(self, roster: Roster, environment: Environment) -> None:
        self._roster = roster
        self._services = roster.services
        self._environment = environment

    async def dispatch(
        self, task: Task, lineage: Lineage | None = None, parent: Session | None = None
    ) -> None:
        """A child, which has a `lineage`, starts from its parent's work so far."""
        if task.id in self._roster.sessions:
            return
        earlier = [find(self._roster.sessions, each) for each in task.after]
        inherit = task.inherit and len(earlier) == 1 and not task.worktree
        task = await self._with_agent(evolve(task, cwd=earlier[0].work.live_cwd) if inherit else task)
        tasks.check(task)
        session, checkout = await self._draft(task)
        session.family.lineage, session.family.after = (
            lineage,
            tuple(dict.fromkeys(each.id for each in earlier)),
        )
        if not task.launch.shell:
            await self._services.preflight.models(self._environment, session.work.cwd)
        if parent and parent.work.checkout == (checkout and checkout.root):
            session.work.approved = parent.work.approved
        # One at a time, or two writers could both find a checkout free.
        async with self._services.placing:
            if task.id in self._roster.sessions:
                return
            if earlier:
                await self._defer(session, checkout, task.worktree, inherit)
            else:
                self._place(session, checkout, task.worktree)
            if lineage:
                await self._inherit_work(session, parent)
            elif session.work.worktree and (
                left := await in_thread(checkouts.uncommitted, self._git(session.work.worktree.source))
            ):
                session.notes["left behind"] = (
                    f"It starts from HEAD, without the uncommitted changes to {plural(len(left), 'file')} "
                    f"in {session.work.worktree.source}."
                )
            await self.enrol(
                session,
                events.StartWithoutPrompt() if task.launch.shell else commands.Send(task.id, task.prompt),
            )

    async def rehearse(self, task: Task) -> Session | None:
        """The session that a task would become, if it would work in place. Nothing is made."""
        tasks.check(task := await self._with_agent(task))
        session, checkout = await self._draft(task)
        self._place(session, checkout, task.worktree)
        return (
            None
            if session.work.worktree or task.launch.shell or task.id in self._roster.sessions
            else session
        )

    async def vet_child(
        self, task: Task, model: str | None, parent: Session | None, no_writers: str | None
    ) -> Task:
        """Refuses now what `dispatch` would refuse later, and applies a child's defaults."""
        task = await self._with_agent(evolve(task, trust=bool(parent and parent.work.approved)))
        launch = evolve(task.launch, model=task.launch.model or model, read_only=task.launch.tools is None)
        tasks.check(task := evolve(task, launch=launch))
        session, checkout = await self._draft(task)
        if session.writer and no_writers:
            raise Refusal(f"Delegate only read-only tasks for now. {no_writers}")
        if session.writer and checkout and checkout.head is None:
            raise Refusal("The repository has no commit, so a writing child can't be isolated. Commit first.")
        await self._services.preflight.models(self._environment, session.work.cwd)
        return task

    async def agents(self, cwd: str, *, approved: bool = False) -> Catalogue:
        # A worktree's own copy of the project's agents could have been written by a session.
        homes = (
            s.work.trust_as
            for s in self._roster.sessions.values()
            if s.work.worktree and Path(cwd).is_relative_to(s.work.worktree.path)
        )
        directory = next(filter(None, homes), cwd) if Path(cwd).is_relative_to(self._services.trees) else cwd
        return await in_thread(
            partial(load_agents, agent_folder(self._environment), directory, approved=approved)
        )

    async def _with_agent(self, task: Task) -> Task:
        mentioned, rest = split_mention(task.prompt)
        if task.launch.shell or not (task.launch.agent or mentioned):
            return task
        catalogue = await self.agents(task.cwd, approved=task.trust)
        if task.launch.agent:
            return evolve(task, launch=launch_as(catalogue.find(task.launch.agent), task.launch))
        if mentioned and catalogue.is_meant_by(mentioned):
            return evolve(task, prompt=rest, launch=launch_as(catalogue.find(mentioned), task.launch))
        return task

    async def _defer(
        self, session: Session, checkout: Checkout | None, isolate: bool | None, inherit: bool
    ) -> None:
        seed = None
        if checkout:
            session.work.project, session.work.trust_as = checkout.repo, self._trust_as(checkout)
            if session.family.lineage and session.writer:
                seed = await in_thread(checkouts.work_so_far, self._git(checkout.root), ())
        elif isolate:
            self._place(session, checkout, isolate)
        session.family.deferred = Deferred(checkout, isolate, inherit, seed)

    async def fork(self, origin: Session, new_id: str, name: str | None, prompt: str | None) -> None:
        if origin.launch.shell or not session_file.size(origin.conversation.file):
            raise Refusal(f"{origin.id} has no conversation to fork yet. Wait for it to start.")
        if not Path(origin.work.live_cwd).is_dir():
            raise Refusal(
                f"{origin.work.live_cwd} is gone. "
                f"Attach or reply to {origin.id} to have it made again, then fork."
            )
        name = name or one_line(f"{one_line(origin.name, 180)} (fork)")
        task = Task(
            new_id,
            prompt or name,
            origin.work.live_cwd,
            name,
            origin.tags,
            evolve(origin.launch, intercom=False),
        )
        tasks.check(task)
        session, checkout = await self._draft(task)
        session.work.approved = origin.work.approved
        session.conversation.last_text, session.conversation.model, session.refs = (
            origin.conversation.last_text,
            origin.conversation.model,
            origin.refs,
        )
        async with self._services.placing:
            if new_id in self._roster.sessions:
                return
            self._place(session, checkout, True if checkout and checkout.head and session.writer else None)
            await self._inherit_work(session, origin)
            try:
                session.conversation.audited_to = await in_thread(
                    session_file.fork, origin.conversation.file, session.conversation.file, session.work.cwd
                )
                await self.enrol(
                    session, commands.Send(new_id, prompt) if prompt else events.StartWithoutPrompt()
                )
            finally:
                if new_id not in self._roster.sessions:
                    Path(session.conversation.file).unlink(missing_ok=True)
        if not prompt:
            await self._roster.until(lambda: self._roster.sessions[new_id].state.settled)

    async def _inherit_work(self, session: Session, origin: Session | None) -> None:
        """Has a new worktree start from another session's work so far, committed or not."""
        if session.work.worktree is None:
            return
        theirs = origin and origin.work.worktree
        seed = await in_thread(
            checkouts.work_so_far, self._git(session.work.worktree.source), theirs.copied if theirs else ()
        )
        session.work.worktree = evolve(session.work.worktree, seed=seed)
        if theirs and theirs.path == session.work.worktree.source:
            session.work.worktree = evolve(
                session.work.worktree, base=theirs.base, source=theirs.source, target=theirs.target
            )

    def _git(self, folder: str) -> Git:
        return Git(folder, self._environment.variables)

    async def _draft(self, task: Task) -> tuple[Session, Checkout | None]:
        # Unlike Path.is_dir, this takes any fault in the path for a no.
        if not (Path(task.cwd).is_absolute() and os.path.isdir(task.cwd)):  # noqa: PTH112
            raise Refusal(
                f"{one_line(task.cwd)} is not a directory. Create it, or choose another with --cwd."
            )
        self._roster.reload_settings()
        task = evolve(task, cwd=str(Path(task.cwd).resolve()))
        output = self._services.address.root / "jobs" / f"{task.id}.log"
        file = output if task.launch.shell else new_session_file(self._environment, task.id)
        session = new_session(task, str(file), time.time())
        return session, await in_thread(checkouts.find_checkout, self._git(task.cwd))

    def _trust_as(self, checkout: Checkout) -> str | None:
        """Inside a worktree, trust is still that of the repository it came from."""
        sessions = self._roster.sessions.values() if checkout.root != checkout.repo else ()
        return next(
            (
                session.work.trust_as
                for session in sessions
                if session.work.worktree and session.work.checkout == checkout.root
            ),
            None,
        )

    def _place(self, session: Session, checkout: Checkout | None, isolate: bool | None) -> None:
        services, sessions = self._services, self._roster.sessions.values()
        session.work.trust_as = self._trust_as(checkout) if checkout else None
        holder = placement.holder_of(checkout.root, sessions) if checkout else None
        placement.place(
            session, checkout, holder, isolate=isolate, settings=services.settings, trees=services.trees
        )

    async def enrol(self, session: Session, first: Input) -> None:
        services = self._services
        try:
            services.endpoints.repair()
            services.environments.put(session.id, self._environment)
            await self._roster.ask(session, first)
        except OSError as error:
            raise Refusal(
                f"The runtime folder can't be written: {error}. Free some space, then try again."
            ) from None
        finally:
            if session.id not in self._roster.sessions:
                services.environments.forget(session.id)
