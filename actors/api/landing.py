"""Answers the requests that bring a session's work out of its worktree: by a merge, or by a push."""

from collections.abc import Iterable
from dataclasses import replace

from ...domain import limits
from ...domain.errors import Code, Refusal
from ...domain.repository import occupancy
from ...domain.repository.landing_texts import not_for_merging
from ...domain.repository.occupancy import require_idle_worktree
from ...domain.repository.publishing import Publishing
from ...domain.rows.lookup import find
from ...domain.session import commands
from ...domain.session.comparison import has_landed_by_hand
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
from ...workspace.project.git_config import save_check, saved_check, saved_delivery
from ...workspace.remotes.branches import upstream_of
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
            await _require_mergeable_here(parts, session)
            accepted.append(await parts.watchers.verify_merged(session))
        except Refusal as refusal:
            refusals[session.id] = refusal
    return refusals | await parts.repositories.queues.merge(accepted, command, caller.sender)


async def _require_mergeable_here(parts: Parts, session: Session) -> None:
    """Refuses work for a remote's branch before any of it is committed, unless it is there already."""
    worktree = session.work.worktree
    if session.work.is_in_replica and not occupancy.owner_of_target(session, parts.directory.sessions):
        raise Refusal(
            f"{session.id} lands in your own repository. Merge it on the board that sent it here.",
            Code.WRONG_STATE,
        )
    if worktree and worktree.target.remote and worktree.status == "ready" and not session.mid_run:
        await parts.watchers.bring_up_to_date(session.id)
        if not has_landed_by_hand(parts.directory.find(session.id)):
            raise not_for_merging(session.id, worktree)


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
    if remote := parts.machines.rows.by_id.get(find(parts.feed.rows, request.session).id):
        # The checks are those of the queue here.
        session = parts.machines.copies.session(remote.row.id)
        if session is None or session.work.worktree is None:
            raise NOT_RUN_YET.refusal(remote.row)
        session.launch = replace(session.launch, check=remote.row.launch.check if remote.row.launch else None)
        return await run_git(_checks_of, Git(session.work.project, caller.sender.variables), session)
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
    target = session.work.worktree.target
    upstream = target if target.remote else upstream_of(git, target.branch)
    return {
        "own": session.launch.check,
        "repository": "" if session.work.is_strangers else saved,
        "suggested": None if session.work.is_strangers else suggested,
        "upstream": str(upstream) if upstream and git.commit(upstream.ref) else None,
        "deliver": saved_delivery(git),
    }


@answers(SaveCheck)
async def store_check(parts: Parts, request: SaveCheck, caller: Caller) -> None:
    command = limits.checked_command(request.command, "check")
    git = Git(find(parts.feed.rows, request.session).project, caller.sender.variables)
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
    worktree = require_idle_worktree(session, parts.directory.active.values(), "commit")
    committing = Publishing(
        id=new_id(), session=session.id, worktree=worktree, message=checked_message(request.message)
    )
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
        message=checked_message(request.message),
    )
    return push_json(await parts.repositories.carry_out(session, pushing, caller.sender))


def checked_message(message: str | None) -> str | None:
    return None if message is None else limits.checked_commit_message(message)


def push_json(done: Publishing) -> PushJson:
    assert done.destination
    return {
        **_commit_json(done),
        "branch": done.destination.branch,
        "remote": done.destination.source,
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
