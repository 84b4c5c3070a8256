"""Copies a session's conversation and work into a new row."""

from dataclasses import replace
from pathlib import Path

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.session import commands, model_choice, why_not
from ...domain.session.command_handlers import StartWithoutPrompt
from ...domain.session.inputs import Input
from ...domain.session.parts.history import Recording
from ...domain.session.record import Session
from ...domain.session.run_history import files_of
from ...domain.task import Task
from ...domain.text import one_line
from ...domain.worktree import Checkout
from ...pi import session_file
from ...protocol.starting import Fork
from ...workspace.records import snapshots
from ..hub import Hub
from ..kernel.git_threads import run_in_records
from .placer import Placer
from .starter import Start, Starter


async def fork(
    hub: Hub, starter: Starter, request: Fork, environment: Environment, copy: Session | None = None
) -> None:
    """Returns once the fork is on disk, or with no prompt once its worktree is made.

    `copy` stands in for a session that is on another machine.
    """
    sessions = hub.directory.sessions
    if request.id not in sessions:
        origin = copy or hub.directory.find(request.session)
        if request.at is not None and not copy:
            origin = await hub.directory.once_recorded(origin)
        past = None if request.at is None else _moment(origin, request.at)
        copies: list[Path] = []

        def vet(_: Session, checkout: Checkout | None) -> None:
            if past and not (checkout and checkout.head):
                raise Refusal(
                    f"A fork needs a worktree, and {origin.work.project} has no commit. Commit first.",
                    Code.WRONG_STATE,
                )

        async def fill(session: Session) -> Input:
            await _copy_work(starter.placer, origin, session, past, environment)
            copies.append(Path(session.conversation.file))
            await trio.to_thread.run_sync(_copy_conversation, origin, session, past)
            return commands.Send(request.id, request.prompt) if request.prompt else StartWithoutPrompt()

        start = Start(_task_for(origin, request, past), original=origin, vet=vet, fill=fill)
        try:
            await starter.start([start], environment)
        finally:
            for file in copies if request.id not in sessions else ():
                file.unlink(missing_ok=True)
    if not request.prompt and not hub.directory.find(request.id).journey.place:
        await hub.directory.changed.until(
            lambda: request.id not in sessions or sessions[request.id].state.settled
        )


async def _copy_work(
    placer: Placer, origin: Session, session: Session, past: Recording | None, environment: Environment
) -> None:
    """Has the fork begin with the origin's files and model: as they are, or as they were at a past moment."""
    own, theirs, conversation = session.work.worktree, origin.work.worktree, session.conversation
    session.work.approved, session.refs, session.models = origin.work.approved, origin.refs, origin.models
    conversation.last_text, conversation.model = origin.conversation.last_text, origin.conversation.model
    if past is None:
        # Once its work is merged, what is uncommitted in that checkout is the user's.
        if theirs is None or theirs.status == "ready":
            await placer.inherit_work(session, origin, environment)
        return
    assert own and past.after and origin.work.checkout
    records = await placer.records_for(session.id, origin.work.project, own.source, environment)
    seed = await run_in_records(snapshots.seed_at, records, past.after, origin.work.checkout)
    # The conversation may end on a fallback, or on a model that the user has left since.
    if model := model_choice.chosen_model(origin):
        model_choice.choose(session, model)
    own = evolve(own, seed=seed, base=past.after.base)
    session.work.worktree = own.bound_for(theirs) if theirs else own


def _moment(origin: Session, run: int) -> Recording:
    """Returns how things stood after a run. Run 0 leaves the first one's files, and no conversation."""
    recording = files_of(origin, run or 1)[0]
    return recording if run else evolve(recording, after=recording.before, position=0)


def _copy_conversation(origin: Session, session: Session, past: Recording | None) -> None:
    conversation = session.conversation
    if past and not past.position:
        conversation.last_text = None
        return
    source, end = (past.session_file, past.position) if past else (origin.conversation.file, None)
    size = session_file.fork(source, conversation.file, session.work.cwd, end)
    if past:
        last = session_file.audit(session).last
        conversation.last_text = last.text if last else None
    conversation.audited_to = size


def _task_for(origin: Session, request: Fork, past: Recording | None) -> Task:
    cwd, worktree = origin.work.live_cwd, origin.work.worktree
    why_not.require(why_not.fork, origin)
    if not (past or session_file.size(origin.conversation.file)):
        raise Refusal(f"{origin.id} has no conversation to fork yet. Wait for it to start.", Code.WRONG_STATE)
    if past and past.position > session_file.size(past.session_file):
        raise Refusal(f"{past.session_file} is gone or was cut short. Restore it first.", Code.WRONG_STATE)
    if past and worktree and not Path(cwd).is_dir():
        # The run's files are among the records, so the origin's folder is not needed.
        in_source = origin.work.source_cwd
        cwd = in_source if Path(in_source).is_dir() else origin.work.project
    if not Path(cwd).is_dir():
        raise Refusal(
            f"{cwd} is gone. Attach or reply to {origin.id} to have it made again, then fork.",
            Code.WRONG_STATE,
        )
    suffix = {None: "fork", 0: "before run 1"}.get(request.at, f"from run {request.at}")
    name = request.name or one_line(f"{one_line(origin.name, 180)} ({suffix})")
    launch = replace(origin.launch, intercom=False)
    isolate = True if past else None
    return Task(
        request.id, request.prompt or name, cwd, name, origin.tags, launch, isolate, prefer_worktree=True
    )
