"""Copies a session's conversation and work into a new row."""

from pathlib import Path

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.scheduling import tasks
from ...domain.session import commands, events, model_choice
from ...domain.session.parts.history import Recording
from ...domain.session.record import Session
from ...domain.session.run_history import files_of
from ...domain.text import one_line
from ...domain.worktree import Seed
from ...pi import session_file
from ...protocol.messages.starting import Fork
from ...workspace.runner import Git
from ..git_threads import run_git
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
                origin = self._directory.find(request.session)
                if request.at is not None:
                    origin = await self._directory.once_recorded(origin)
                await self._enrol_copy(origin, request, environment)
        if not request.prompt:
            await self._directory.changed.until(
                lambda: request.id not in sessions or sessions[request.id].state.settled
            )

    async def _enrol_copy(self, origin: Session, request: Fork, environment: Environment) -> None:
        past = None if request.at is None else files_of(origin, request.at)[0]
        session, checkout = await self._placer.draft(_task_for(origin, request, past), environment, [origin])
        conversation = session.conversation
        session.work.approved, session.refs = origin.work.approved, origin.refs
        conversation.last_text, conversation.model = origin.conversation.last_text, origin.conversation.model
        session.models = origin.models
        isolate = True if checkout and checkout.head and (session.writer or past) else None
        self._placer.place(session, checkout, isolate)
        if past:
            await _start_from(past, session, origin, environment)
        # Once its work is merged, what is uncommitted in that checkout is the user's.
        elif origin.work.worktree is None or origin.work.worktree.status == "ready":
            await self._placer.inherit_work(session, origin, environment)
        first = commands.Send(request.id, request.prompt) if request.prompt else events.StartWithoutPrompt()
        try:
            await trio.to_thread.run_sync(_copy_conversation, origin, session, past)
            await self._placer.enrol(session, first, environment)
        finally:
            if request.id not in self._directory.sessions:
                Path(conversation.file).unlink(missing_ok=True)


async def _start_from(past: Recording, session: Session, origin: Session, environment: Environment) -> None:
    """Has the fork's planned worktree begin with the files that a run of the origin left."""
    own, theirs, files = session.work.worktree, origin.work.worktree, past.after
    assert own and theirs and files
    git = Git(origin.work.project, environment.variables)
    tree = await run_git(Git.look_up, git, "rev-parse", "--verify", "--quiet", f"{files.commit}^{{tree}}")
    if tree is None:
        raise Refusal(
            f"The repository no longer has that run's commit, {files.commit[:12]}.", Code.GIT_FAILED
        )
    # The conversation may end on a fallback, or on a model that the user has left since.
    if model := model_choice.chosen_model(origin):
        model_choice.choose(session, model)
    seed = Seed(files.head, tree, taken_from=theirs.path)
    session.work.worktree = evolve(
        own, seed=seed, base=files.base, source=theirs.source, target=theirs.target
    )


def _copy_conversation(origin: Session, session: Session, past: Recording | None) -> None:
    conversation = session.conversation
    source, end = (past.session_file, past.position) if past else (origin.conversation.file, None)
    size = session_file.fork(source, conversation.file, session.work.cwd, end)
    if past:
        last = session_file.audit(session).last
        conversation.last_text = last.text if last else None
    conversation.audited_to = size


def _task_for(origin: Session, request: Fork, past: Recording | None) -> tasks.Task:
    cwd, worktree = origin.work.live_cwd, origin.work.worktree
    if origin.launch.shell or not (past or session_file.size(origin.conversation.file)):
        raise Refusal(f"{origin.id} has no conversation to fork yet. Wait for it to start.", Code.WRONG_STATE)
    if past and not 0 < past.position <= session_file.size(past.session_file):
        raise Refusal(f"{past.session_file} is gone or was cut short. Restore it first.", Code.WRONG_STATE)
    if past and worktree and not Path(cwd).is_dir():
        # The run's files are in the repository, so the origin's folder is not needed.
        in_source = worktree.source + origin.work.cwd.removeprefix(worktree.path)
        cwd = in_source if Path(in_source).is_dir() else origin.work.project
    if not Path(cwd).is_dir():
        raise Refusal(
            f"{cwd} is gone. Attach or reply to {origin.id} to have it made again, then fork.",
            Code.WRONG_STATE,
        )
    suffix = f"from run {request.at}" if past else "fork"
    name = request.name or one_line(f"{one_line(origin.name, 180)} ({suffix})")
    launch = evolve(origin.launch, intercom=False)
    task = tasks.Task(request.id, request.prompt or name, cwd, name, origin.tags, launch)
    tasks.check(task)
    return task
