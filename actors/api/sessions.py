"""Answers the requests that act on one session, or go into it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import trio
from attrs import evolve

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.repository.purging import Purging
from ...domain.rows.lookup import find
from ...domain.rows.row import iso
from ...domain.scheduling import confined_permissions, tasks
from ...domain.session import commands, pi_commands, why_not
from ...domain.session.parts.history import PastRun
from ...domain.session.reconfiguring import launch_after
from ...domain.session.record import Session
from ...domain.session.shared_work import remote_branches_of
from ...pi.preferences import split_thinking
from ...protocol.request import new_id
from ...protocol.rows import RowJson
from ...protocol.sessions import (
    Act,
    Enter,
    FindDirectory,
    FindMachine,
    ListRuns,
    Purge,
    RunJson,
    SurroundingsJson,
)
from ...protocol.wire import to_json
from ...workspace import furnishings
from ...workspace.making import mending
from ...workspace.own_git.exchange import exchange_around
from ..dispatch.model_names import model_named
from ..parts import Parts
from ..protector import require_fence, require_unconfined_for
from ..remotes.fetcher import IN_PASSING
from ..roster.caller import Caller
from .enclosures import confined_session
from .landing import merge, unmerge
from .plans import require_user_for_plan
from .table import answers


@answers(Act)
async def act(parts: Parts, request: Act, caller: Caller) -> RowJson:
    session = parts.directory.find(request.session)
    if asker := confined_session(parts, caller):
        confined_permissions.require_may_command(asker, request.command, session, parts.directory.sessions)
    require_user_for_plan(session, caller)
    await give_command(parts, session, pi_commands.as_meant(request.command, session), caller)
    return parts.feed.json_of(session.id)


async def give_command(parts: Parts, session: Session, command: commands.Command, caller: Caller) -> None:
    """Carries out a command, with the rules that reach beyond the session's own record."""
    match command:
        case commands.Merge():
            return await merge(parts, session, command, caller)
        case commands.Unmerge():
            return await unmerge(parts, session, command, caller)
        case commands.Restore():
            parts.repositories.require_restorable(session)
        case commands.Set():
            command = await _vetted(parts, session, command, caller.sender)
        case commands.Resume() if session.is_started_plan and not session.archived:
            why_not.require(why_not.resume, session)
            await parts.plans.resume_tasks(session, ("stopped", "failed"))
        case commands.Resume() if await parts.reviewers.resume(session, caller.environment):
            return await parts.plans.catch_up_with(session)
        case commands.Send() if command.text.strip():
            await parts.plans.undo_stop_of(session)
    await parts.router.ask(session.id, command, caller.environment)
    if isinstance(command, commands.Stop | commands.Archive):
        await (parts.plans.stop_tasks(session) if session.plan else parts.router.stop_children(session.id))
        await parts.repositories.stop(session)
    if isinstance(command, commands.Archive | commands.Restore):
        for each in _started_for(parts, session):
            await give_command(parts, each, command, caller)
        for row in parts.plans.tasks_away(session):
            await parts.plans.command_away(row, command)
    await parts.plans.catch_up_with(session)
    return None


def _started_for(parts: Parts, session: Session) -> list[Session]:
    """Returns a row's tasks and reviewers. The board started those for it, so they come and go with it."""
    children = map(parts.directory.sessions.get, parts.directory.children_of.get(session.id, ()))
    return [each for each in children if each and (each.family.task or each.reviews)]


async def _vetted(parts: Parts, session: Session, command: commands.Set, asker: Environment) -> commands.Set:
    """Checks a `set` as a new task is checked, and returns it with its model's full name."""
    tasks.check_launch(launch_after(session.launch, command))
    # It is the session's own PATH and logins that must do.
    environment = parts.environments.kept(session.id) or asker
    require_unconfined_for(session, command.fence)
    if command.fence:
        await require_fence(environment)
    if command.model is not None:
        name, thinking = split_thinking(command.model)
        models = await parts.foundation.preflight.models(
            environment, session.work.project, confined=bool(session.sandbox)
        )
        command = evolve(command, model=model_named(name, models), thinking=command.thinking or thinking)
    if command.check is not None:
        parts.repositories.queues.require_not_queued(session)
    return command


@answers(Purge)
async def purge(parts: Parts, request: Purge, caller: Caller) -> None:
    session = await parts.find_verified(request.session)
    require_user_for_plan(session, caller)
    if not request.force:
        # A remote's branch is a safe home for its commits only if it is still there.
        branches = remote_branches_of(session)
        await parts.fetcher.fetch(
            session.work.project, branches, caller.sender.variables, patience=IN_PASSING
        )
    rows = [*_with_those_started_for(parts, session)]
    # So that a refusal for one of them changes nothing.
    for each in rows if len(rows) > 1 and not request.force else ():
        if each.work.has_ready_worktree and not each.reviews:
            await _purge(parts, each, request, caller, only_looks=True)
    if len(rows) > 1:
        await give_command(parts, session, commands.Archive(), caller)
        rows = [*_with_those_started_for(parts, session)]
    for each in rows:
        await _purge(parts, parts.directory.find(each.id), request, caller, only_looks=False)


def _with_those_started_for(parts: Parts, session: Session) -> Iterator[Session]:
    for each in _started_for(parts, session):
        yield from _with_those_started_for(parts, each)
    yield session


async def _purge(parts: Parts, session: Session, request: Purge, caller: Caller, *, only_looks: bool) -> None:
    assignment = session.review.assignment
    purging = Purging(
        id=new_id(),
        session=session.id,
        worktree=session.work.worktree,
        force=request.force or bool(assignment and not assignment.is_over),
        only_looks=only_looks,
        session_file=session.conversation.file,
        owns_file=session.conversation.owns_file,
    )
    await parts.repositories.carry_out(session, purging, caller.sender)
    await parts.repositories.let_deleting_finish(session)


@answers(FindDirectory)
async def find_directory(parts: Parts, request: FindDirectory, caller: Caller) -> str:
    session = parts.directory.find(request.session)
    cwd, worktree = session.work.cwd, session.work.worktree
    if worktree and mending.is_packed(worktree):
        await parts.repositories.mend(session)
    # A spare's folder is there before the session has it.
    if not Path(cwd).is_dir() or (worktree and worktree.status == "planned"):
        why_not.require(why_not.enter, session)
        raise Refusal(f"{session.id} has lost its directory: {cwd} is gone.", Code.WRONG_STATE)
    if caller.inside and caller.inside.is_confined:
        # Its own git is brought in step before each of its commands.
        return cwd
    # If git is broken there, the person may well be going in to see why.
    with suppress(Refusal, OSError):
        await parts.repositories.mend(session)
        await trio.to_thread.run_sync(exchange_around, cwd, caller.sender.variables)
    await parts.forecasts.look_for_edits([session.id])
    return cwd


@answers(FindMachine)
async def find_machine(parts: Parts, request: FindMachine, _: Caller) -> str | None:
    remote = parts.machines.rows.by_id.get(find(parts.feed.rows, request.session).id)
    return remote.machine.name if remote else None


@answers(Enter)
async def enter(parts: Parts, request: Enter, caller: Caller) -> SurroundingsJson:
    if caller.hub:
        raise Refusal("A machine's variables stay on it.", Code.NOT_ALLOWED)
    if machine := await find_machine(parts, FindMachine(request.session), caller):
        raise Refusal(
            f"That session is on {machine}. `agent-board exec` runs a program there.",
            Code.WRONG_STATE,
            machine=machine,
        )
    return await surroundings_of(parts, request.session, caller)


async def surroundings_of(parts: Parts, name: str, caller: Caller) -> SurroundingsJson:
    session = parts.directory.find(name)
    cwd = await find_directory(parts, FindDirectory(session.id), caller)
    is_cleaned = session.work.worktree and furnishings.is_cleaned(session.work.worktree.path)
    if is_cleaned and (remarks := (await parts.repositories.make_ready(session)).remarks):
        raise Refusal(f"{' '.join(remarks)} Try again to go in all the same.", Code.NOT_SET_UP)
    return {"cwd": cwd, "variables": await parts.environments.for_visitor(session, caller.sender)}


@answers(ListRuns)
async def list_runs(parts: Parts, request: ListRuns, _: Caller) -> list[RunJson]:
    return runs_of(parts, await parts.directory.once_recorded(parts.directory.find(request.session)))


def runs_of(parts: Parts, session: Session) -> list[RunJson]:
    records = str(parts.folders.records(session.work.project))
    return [_json_of(number, run, records) for number, run in enumerate(session.history.runs, 1)]


def _json_of(number: int, run: PastRun, records: str) -> RunJson:
    recording = run.recording
    return {
        "run": number,
        "asked": run.asked,
        "state": to_json(run.outcome),
        "began_at": iso(run.began_at),
        "ended_at": iso(run.ended_at),
        "seconds": round(run.seconds, 3),
        "model": run.model,
        "cost": round(run.cost, 9),
        "check": run.check,
        "changes": to_json(recording.changes) if recording and recording.changes else None,
        "commit": recording.after.commit if recording and recording.after else None,
        "git_dir": records if recording and recording.after else None,
        "error": recording.failure if recording else None,
    }
