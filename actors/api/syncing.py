"""Answers `sync`: it fetches, merges, waits while the session resolves any conflict, and runs the check."""

import time

import trio

from ...domain.errors import Code, Refusal
from ...domain.repository.occupancy import require_idle_worktree
from ...domain.repository.syncing import Syncing
from ...domain.session import why_not
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.text import one_line
from ...protocol.pull_requests import Sync, SyncJson
from ...protocol.request import new_id
from ...protocol.transport.frames import refusal_fields
from ..parts import Parts
from ..roster.caller import Caller
from .table import answers

# The session is given so many conflicts: one with each of the two branches, and one that it has left open.
_MOST_CONFLICTS = 3
# Each may run the user's commit hooks.
_MERGES_AT_ONCE = 4


@answers(Sync)
async def sync(parts: Parts, request: Sync, caller: Caller) -> list[SyncJson]:
    asked_at, merging = time.time(), trio.CapacityLimiter(_MERGES_AT_ONCE)
    outcomes: list[SyncJson] = [
        {"session": each, "taken": [], "landed": False, "refusal": None} for each in request.sessions
    ]

    async def sync_one(outcome: SyncJson) -> None:
        try:
            session = await parts.find_verified(outcome["session"])
            async with parts.request_locks[Sync, session.work.checkout]:
                why_not.require(why_not.share, session)
                session = await parts.upstreams.hear_now(session, caller.sender, asked_at)
                await _sync(parts, session, caller, merging, outcome)
        except Refusal as refusal:
            outcome["refusal"] = refusal_fields(refusal)

    async with trio.open_nursery() as nursery:
        for outcome in outcomes:
            nursery.start_soon(sync_one, outcome)
    return outcomes


async def _sync(
    parts: Parts, session: Session, caller: Caller, merging: trio.CapacityLimiter, outcome: SyncJson
) -> None:
    if session.work.worktree and session.work.worktree.target.remote:
        # Its work may just have been found upstream.
        await parts.directory.changed.until(lambda: not parts.repositories.has_operation_of(session))
    if not parts.directory.find(session.id).work.has_ready_worktree:
        outcome["landed"] = True
        return
    for conflicts_left in reversed(range(_MOST_CONFLICTS + 1)):
        async with merging:
            done = await _merge(parts, session.id, caller, may_send_back=conflicts_left > 0)
        outcome["taken"] += [
            {
                "branch": str(each.source),
                "commits": each.commits,
                "conflicts": list(each.conflicts),
                "dropped": list(each.dropped),
            }
            for each in done.taken
        ]
        if done.conflict or (session.plan and done.taken):
            await _until_run_is_over(parts, session.id)
        if not done.conflict:
            break
    await parts.watchers.bring_up_to_date(session.id)
    latest = await parts.find_verified(session.id)
    has_passed = latest.work.check and latest.work.check.status == "passed"
    if not (has_passed or session.plan) and await parts.checker.choose(latest, caller.sender):
        result = await parts.asked_checks.check(latest, caller.sender)
        if result["status"] == "failed":
            text = f"It fails its check (`{one_line(result['command'])}`). Reply to have that fixed."
            raise Refusal(
                text, Code.CHECK_NOT_PASSED, command=result["command"], output=result["output"][-2000:]
            )
    if silence := latest.publication.silence:
        raise Refusal(f"There may be more that is new, as {silence.cause}.", Code.GIT_FAILED)


async def _merge(parts: Parts, session_id: str, caller: Caller, *, may_send_back: bool) -> Syncing:
    session = parts.directory.find(session_id)
    worktree = require_idle_worktree(session, parts.directory.active.values(), "sync")
    own = worktree.pushes_to if worktree.pushes_to and worktree.pushes_to.remote else None
    # Its own branch comes first, as a colleague may have merged the target there already.
    sources = tuple(dict.fromkeys(filter(None, (own, worktree.target))))
    if not sources:
        raise Refusal(
            f"{session.id} started from a detached HEAD, so it follows no branch.", Code.WRONG_STATE
        )
    syncing = Syncing(
        id=new_id(), session=session.id, worktree=worktree, sources=sources, may_send_back=may_send_back
    )
    return await parts.repositories.carry_out(session, syncing, caller.sender)


async def _until_run_is_over(parts: Parts, session_id: str) -> None:
    def is_over() -> bool:
        session = parts.directory.sessions.get(session_id)
        return session is None or session.state.settled

    await parts.directory.changed.until(is_over)
    session = parts.directory.find(session_id)
    if session.state is not State.IDLE:
        summary = parts.feed.rows[session_id].summary
        raise Refusal(
            f"The sync is not over, as the session can't go on: {summary} See to that, then sync again.",
            Code.WRONG_STATE,
        )
