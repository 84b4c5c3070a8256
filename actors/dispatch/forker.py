"""Copies a session's conversation and work into a new row."""

from pathlib import Path

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling import tasks
from ...domain.session import commands, events
from ...domain.session.record import Session
from ...domain.text import one_line
from ...pi import session_file
from ...protocol.messages import Fork
from ..roster.directory import Directory
from .placer import Placer


class Forker:
    def __init__(self, directory: Directory, placer: Placer) -> None:
        self._directory = directory
        self._placer = placer

    async def fork(self, request: Fork, environment: Environment) -> None:
        """Returns once the fork is on disk, or with no prompt once its worktree is made."""
        sessions = self._directory.sessions
        async with self._placer.lock(request.id):
            if request.id not in sessions:
                await self._enrol_copy(self._directory.find(request.session), request, environment)
        if not request.prompt:
            await self._directory.changed.until(
                lambda: request.id not in sessions or sessions[request.id].state.settled
            )

    async def _enrol_copy(self, origin: Session, request: Fork, environment: Environment) -> None:
        session, checkout = await self._placer.draft(_task_for(origin, request), environment, [origin])
        conversation = session.conversation
        session.work.approved, session.refs = origin.work.approved, origin.refs
        conversation.last_text, conversation.model = origin.conversation.last_text, origin.conversation.model
        session.models = origin.models
        isolate = True if checkout and checkout.head and session.writer else None
        self._placer.place(session, checkout, isolate)
        # Once its work is merged, what is uncommitted in that checkout is the user's.
        if origin.work.worktree is None or origin.work.worktree.status == "ready":
            await self._placer.inherit_work(session, origin, environment)
        first = commands.Send(request.id, request.prompt) if request.prompt else events.StartWithoutPrompt()
        try:
            conversation.audited_to = await trio.to_thread.run_sync(
                session_file.fork, origin.conversation.file, conversation.file, session.work.cwd
            )
            await self._placer.enrol(session, first, environment)
        finally:
            if request.id not in self._directory.sessions:
                Path(conversation.file).unlink(missing_ok=True)


def _task_for(origin: Session, request: Fork) -> tasks.Task:
    cwd = origin.work.live_cwd
    if origin.launch.shell or not session_file.size(origin.conversation.file):
        raise Refusal(f"{origin.id} has no conversation to fork yet. Wait for it to start.", Code.WRONG_STATE)
    if not Path(cwd).is_dir():
        raise Refusal(
            f"{cwd} is gone. Attach or reply to {origin.id} to have it made again, then fork.",
            Code.WRONG_STATE,
        )
    name = request.name or one_line(f"{one_line(origin.name, 180)} (fork)")
    launch = evolve(origin.launch, intercom=False)
    task = tasks.Task(request.id, request.prompt or name, cwd, name, origin.tags, launch)
    tasks.check(task)
    return task
