"""Putting new sessions on the board."""

import time
from pathlib import Path

import trio
from attrs import evolve

from ..domain import commands, dispatch, events, placement
from ..domain.dispatch import Task
from ..domain.environment import Environment
from ..domain.errors import Refusal
from ..domain.lifecycle import Input
from ..domain.places import Checkout
from ..domain.session import Session
from ..domain.text import one_line, plural
from ..persistence.settings import load_settings
from ..pi import session_file
from ..pi.folders import new_session_file
from ..workspace import checkouts
from ..workspace.runner import Git
from .roster import Roster

in_thread = trio.to_thread.run_sync


class Dispatcher:
    """Acts in one dispatcher's environment."""

    def __init__(self, roster: Roster, environment: Environment) -> None:
        self._roster = roster
        self._services = roster.services
        self._environment = environment

    async def dispatch(self, task: Task) -> None:
        dispatch.check(task)
        session, checkout = await self._draft(task)
        await self._services.preflight.models(self._environment, session.cwd)
        # One at a time, or two writers could both find a checkout free.
        async with self._services.placing:
            if task.id in self._roster.sessions:
                return
            self._place(session, checkout, task.worktree)
            if session.worktree and (
                left := await in_thread(checkouts.uncommitted, self._git(session.worktree.source))
            ):
                session.notes["left behind"] = (
                    f"It starts from HEAD, without the uncommitted changes to {plural(len(left), 'file')} "
                    f"in {session.worktree.source}."
                )
            await self.enrol(session, commands.Send(task.id, task.prompt))

    async def fork(self, origin: Session, new_id: str, name: str | None, prompt: str | None) -> None:
        if not session_file.size(origin.session_file):
            raise Refusal(f"{origin.id} has no conversation to fork yet. Wait for it to start.")
        name = name or one_line(f"{one_line(origin.name, 180)} (fork)")
        task = Task(new_id, prompt or name, origin.live_cwd, name, origin.tags, origin.launch)
        dispatch.check(task)
        session, checkout = await self._draft(task)
        session.last_text, session.model, session.refs = origin.last_text, origin.model, origin.refs
        async with self._services.placing:
            if new_id in self._roster.sessions:
                return
            self._place(session, checkout, True if checkout and checkout.head and session.writer else None)
            await self.inherit_work(session, origin)
            try:
                session.audited_to = await in_thread(
                    session_file.fork, origin.session_file, session.session_file, session.cwd
                )
                await self.enrol(session, commands.Send(new_id, prompt) if prompt else events.Prepare())
            finally:
                if new_id not in self._roster.sessions:
                    Path(session.session_file).unlink(missing_ok=True)
        if not prompt:
            await self._roster.until(lambda: self._roster.sessions[new_id].state.settled)

    async def inherit_work(self, session: Session, origin: Session) -> None:
        """Has a new worktree start from another session's work so far, committed or not."""
        if session.worktree is None:
            return
        theirs = origin.worktree
        seed = await in_thread(
            checkouts.work_so_far, self._git(session.worktree.source), theirs.copied if theirs else ()
        )
        session.worktree = evolve(session.worktree, seed=seed)
        if theirs and theirs.path == session.worktree.source:
            session.worktree = evolve(
                session.worktree, base=theirs.base, source=theirs.source, target=theirs.target
            )
        session.approved = origin.approved

    def _git(self, folder: str) -> Git:
        return Git(folder, self._environment.variables)

    async def _draft(self, task: Task) -> tuple[Session, Checkout | None]:
        if not (Path(task.cwd).is_absolute() and Path(task.cwd).is_dir()):
            raise Refusal(
                f"{one_line(task.cwd)} is not a directory. Create it, or choose another with --cwd."
            )
        self._services.settings = load_settings(self._services.address.root)
        self._roster.reconsider()
        task = evolve(task, cwd=str(Path(task.cwd).resolve()))
        session = dispatch.new_session(task, str(new_session_file(self._environment, task.id)), time.time())
        return session, await in_thread(checkouts.find_checkout, self._git(task.cwd))

    def _place(self, session: Session, checkout: Checkout | None, isolate: bool | None) -> None:
        services, sessions = self._services, self._roster.sessions.values()
        if checkout and Path(checkout.root).is_relative_to(services.trees):
            # Inside a worktree, trust is still that of the repository it came from.
            session.trust_as = next((s.trust_as for s in sessions if s.checkout == checkout.root), None)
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
