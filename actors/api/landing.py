"""Answers the requests that bring a session's work out of its worktree: by a merge, or by a push."""

from collections.abc import Iterable

from ...domain import limits
from ...domain.errors import Code, Refusal
from ...domain.repository.occupancy import require_idle_worktree
from ...domain.repository.publishing import Publishing
from ...domain.session import commands
from ...domain.session.record import Session
from ...domain.session.why_not import NOT_RUN_YET
from ...protocol.landing import (
    Check,
    CheckResultJson,
    ChecksJson,
    Commit,
    CommitJson,
    LandingPreviewJson,
    ListChecks,
    MergeMany,
    MergeOutcomeJson,
    PreviewLanding,
    Push,
    PushJson,
    SaveCheck,
)
from ...protocol.request import new_id
from ...protocol.transport.frames import refusal_fields
from ...protocol.wire import to_json
from ...workspace.comparison.landing_preview import preview_landing
from ...workspace.making import worktrees
from ...workspace.project.checks import usual_check
from ...workspace.project.git_config import save_check, saved_check
from ...workspace.runner import Git
from ..kernel.git_threads import run_git
from ..parts import Parts
from ..roster.caller import Caller
from .table import answers


async def merge(parts: Parts, session: Session, command: commands.Merge, caller: Caller) -> None:
    if refusals := await _merge_all(parts, [session], command, caller):
        raise refusals[session.id]


async def unmerge(parts: Parts, session: Session, command: commands.Unmerge, caller: Caller) -> None:
    await parts.repositories.queues.unmerge(
        await parts.watchers.verify_merged(session), command, caller.sender
    )


async def _merge_all(
    parts: Parts, sessions: Iterable[Session], command: commands.Merge, caller: Caller
) -> dict[str, Refusal]:
    """Queues the sessions in this order, and returns the refusals by their ids."""
    refusals, accepted = {}, []
    for session in sessions:
        try:
            parts.teams.require_signed(session)
            accepted.append(await parts.watchers.verify_merged(session))
        except Refusal as refusal:
            refusals[session.id] = refusal
    return refusals | await parts.repositories.queues.merge(accepted, command, caller.sender)


@answers(MergeMany)
async def merge_many(parts: Parts, request: MergeMany, caller: Caller) -> list[MergeOutcomeJson]:
    ids, sessions, refusals = {}, {}, {}
    for wanted in request.sessions:
        try:
            session = parts.directory.find(wanted)
            ids[wanted], sessions[session.id] = session.id, session
        except Refusal as refusal:
            refusals[wanted] = refusal
    refusals |= await _merge_all(parts, sessions.values(), request.merge, caller)
    outcomes: list[MergeOutcomeJson] = []
    for wanted in request.sessions:
        key = ids.get(wanted, wanted)
        row = parts.feed.json_of(key) if wanted in ids and key in parts.feed.rows else None
        outcomes.append(
            {
                "session": wanted,
                "row": row,
                "refusal": refusal_fields(refusals[key]) if key in refusals else None,
            }
        )
    return outcomes


@answers(PreviewLanding)
async def preview(parts: Parts, request: PreviewLanding, caller: Caller) -> LandingPreviewJson:
    session, git = _unmerged(parts, request.session, caller)
    await parts.repositories.mend(session)
    found: LandingPreviewJson = to_json(await run_git(preview_landing, git, session))
    return found


@answers(ListChecks)
async def list_checks(parts: Parts, request: ListChecks, caller: Caller) -> ChecksJson:
    session, git = _unmerged(parts, request.session, caller)
    return await run_git(_checks_of, git, session)


def _unmerged(parts: Parts, name: str, caller: Caller) -> tuple[Session, Git]:
    """Returns a session that has a worktree to merge, and git in its repository."""
    session = parts.directory.find(name)
    if not session.has_run:
        raise NOT_RUN_YET.refusal(session)
    if not session.work.has_ready_worktree:
        raise Refusal(f"{session.id} has no worktree to merge.", Code.WRONG_STATE)
    git = Git(session.work.project, caller.sender.variables)
    worktrees.require_repository(git)
    return session, git


def _checks_of(git: Git, session: Session) -> ChecksJson:
    assert session.work.worktree
    saved = saved_check(git)
    suggested = usual_check(git.at(session.work.worktree.source)) if saved is None else None
    return {"own": session.launch.check, "repository": saved, "suggested": suggested}


@answers(SaveCheck)
async def store_check(parts: Parts, request: SaveCheck, caller: Caller) -> None:
    command = limits.checked_command(request.command, "check")
    git = Git(parts.directory.find(request.session).work.project, caller.sender.variables)
    await run_git(save_check, git, command)


@answers(Check)
async def check(parts: Parts, request: Check, caller: Caller) -> CheckResultJson:
    session = await parts.find_verified(request.session)
    if not session.has_run:
        raise NOT_RUN_YET.refusal(session)
    return await parts.asked_checks.check(session, caller.sender)


@answers(Commit)
async def commit(parts: Parts, request: Commit, caller: Caller) -> CommitJson:
    session = await parts.find_verified(request.session)
    message = None if request.message is None else limits.checked_commit_message(request.message)
    worktree = require_idle_worktree(session, parts.directory.active.values(), "commit")
    committing = Publishing(id=new_id(), session=session.id, worktree=worktree, message=message)
    return _commit_json(await parts.repositories.carry_out(session, committing, caller.sender))


@answers(Push)
async def push(parts: Parts, request: Push, caller: Caller) -> PushJson:
    session = await parts.find_verified(request.session)
    worktree = require_idle_worktree(session, parts.directory.active.values(), "push")
    pushing = Publishing(
        id=new_id(),
        session=session.id,
        worktree=worktree,
        pushes=True,
        remote=request.remote,
        as_is=request.as_is,
    )
    done = await parts.repositories.carry_out(session, pushing, caller.sender)
    assert done.remote
    return {
        **_commit_json(done),
        "remote": done.remote,
        "pushed": done.has_pushed,
        "folded": done.has_folded,
        "remote_said": done.remote_said,
    }


def _commit_json(done: Publishing) -> CommitJson:
    assert done.tip
    return {
        "id": done.session,
        "branch": done.worktree.branch,
        "commit": done.tip,
        "committed": done.has_committed,
        "files": list(done.files),
    }
