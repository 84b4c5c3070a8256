"""Answers what a hub asks of this machine over its link. protocol/links.py says what each request is for."""

import json
import os
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import cattrs
import trio

from ...domain.codec import strict_converter
from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.machines import Origin, replica_around
from ...domain.policy import FOR_MACHINES
from ...domain.session.parts.journey import Journey
from ...domain.text import one_line
from ...persistence.settings import hub_settings_file
from ...pi import probe
from ...protocol.links import (
    Account,
    AccountJson,
    Arrive,
    AwaitIdle,
    AwaitJob,
    CopySession,
    Depart,
    DescribeReplica,
    Examine,
    GiveReplica,
    HasAnything,
    HasArrived,
    Leave,
    MeasureRoom,
    Release,
    RoomJson,
)
from ...protocol.request import Json
from ...protocol.transport.slurm import Slurm
from ...workspace.carrying import replicas
from ...workspace.confinement import bubblewrap
from ...workspace.files import read_text, replace_file
from ...workspace.runner import Git
from ..kernel.git_threads import run_git
from ..machines import arrivals, packing
from ..machines.rooms import room_here
from ..parts import Parts
from ..roster.caller import Caller
from ..slurm.clerk import forget_early_ends
from .table import answers

_RECEIPT = "receipt/"
_converter = strict_converter()


async def forget_moves(parts: Parts, hub: str, except_for: Collection[str]) -> None:
    """Ends the moves that a hub knows nothing of: it has finished them, or has forgotten this machine."""
    departures = parts.machines.departures
    for key in [key for key, each in departures.by_key.items() if each.hub == hub and key not in except_for]:
        async with parts.request_locks[key]:
            if key in departures.by_key:
                await departures.call_off_unknown(departures.by_key[key])
    records = parts.foundation.records
    for key in [key for key, sender in records.items() if key.startswith(_RECEIPT) and sender == hub]:
        if key.removeprefix(_RECEIPT) not in except_for:
            del records[key]
            parts.persister.save_record_soon(key, None)


@answers(Examine)
async def examine(parts: Parts, _: Examine, caller: Caller) -> list[str]:
    environment, found = caller.sender, dict[str, str]()
    checks: list[tuple[Callable[[], object], str]] = [
        (
            partial(probe.pi_version, environment),
            " It must be on the PATH of a login there, as by ~/.profile.",
        ),
        (partial(probe.models, environment, environment.cwd), " `agent-board machine login` opens Pi there."),
        (partial(probe.git_version, environment), ""),
    ]
    for check, remedy in checks:
        try:
            await trio.to_thread.run_sync(check)
        except Refusal as refusal:
            found.setdefault(str(refusal), remedy)
    missing = [text + remedy for text, remedy in found.items()]
    if why := await trio.to_thread.run_sync(bubblewrap.why_not, environment.variables):
        missing.append(f"Sessions there can't be fenced or confined. {why}")
    if parts.foundation.post:
        forget_early_ends(parts)
        try:
            await trio.to_thread.run_sync(partial(_slurm(parts, caller).submit, as_trial=True))
        except Refusal as refusal:
            missing.append(f"Slurm would refuse its job. {refusal}")
    return missing


def _slurm(parts: Parts, caller: Caller) -> Slurm:
    return Slurm(parts.foundation.address, caller.sender.variables)


@answers(Leave)
async def leave(parts: Parts, _: Leave, caller: Caller) -> None:
    try:
        if parts.clerk:
            await parts.clerk.stop_submitting()
        if parts.job:
            parts.job.is_dismissed = True
        if parts.foundation.post:
            forget_early_ends(parts)
            await trio.to_thread.run_sync(_slurm(parts, caller).cancel_pending)
    finally:
        parts.leave()


@answers(MeasureRoom)
async def measure_room(parts: Parts, _: MeasureRoom, __: Caller) -> RoomJson:
    with suppress(Refusal):
        parts.settings.reload()
    if parts.clerk:
        # The login node's memory says nothing of a job's.
        return {"slots": 0 if parts.clerk.refusal else parts.settings.current.max_running, "memory": 0}
    return room_here(parts)


@answers(AwaitIdle)
async def await_idle(parts: Parts, request: AwaitIdle, caller: Caller) -> None:
    with _while_connected(caller):
        await parts.demand.until_none_for(request.seconds)


@answers(AwaitJob)
async def await_job(parts: Parts, request: AwaitJob, caller: Caller) -> str:
    if not request.known and not caller.is_closed:
        (visit := ExitStack()).enter_context(parts.demand.visit())
        caller.on_close.add(lambda _: visit.close())
    with _while_connected(caller):
        if parts.clerk:
            return await parts.clerk.await_news(request.known)
    return request.known


def _while_connected(caller: Caller) -> trio.CancelScope:
    scope = trio.CancelScope()
    caller.on_close.add(lambda _: scope.cancel())
    return scope


@answers(HasAnything)
async def has_anything(parts: Parts, _: HasAnything, __: Caller) -> bool:
    worktrees = (each.parent.name for each in parts.trees.current.glob("*/.git"))
    has_files = any(not name.startswith("landing-") for name in worktrees) or any(
        parts.folders.all_kept.glob("*/*")
    )
    return bool(has_files or parts.feed.rows or parts.foundation.warnings)


@answers(Account)
async def account(parts: Parts, request: Account, caller: Caller) -> AccountJson:
    await parts.leases.take(request.ceiling)
    file = hub_settings_file(parts.folders.root)
    text = json.dumps(
        {name: value for name, value in request.settings.items() if name in (*FOR_MACHINES, "max_running")}
    )
    if text != (read_text(file) or "{}"):
        await trio.to_thread.run_sync(replace_file, file, text)
        with suppress(Refusal):
            parts.settings.reload()
    untold, total = caller.untold, parts.ledger.total
    caller.untold = set()
    if untold is None:

        def note(key: str) -> None:
            caller.untold = {*(caller.untold or ()), key}

        parts.ledger.line_observers.append(note)
        caller.on_close.add(lambda _: parts.ledger.line_observers.remove(note))
    spenders, expenses = await parts.ledger.lines_of(untold) if untold != set() else ([], [])
    return {
        "spenders": _converter.unstructure(spenders),
        "expenses": _converter.unstructure(expenses),
        "total": total,
    }


def _replica(path: str, caller: Caller) -> Git:
    if replica_around(path) != path or ".." in Path(path).parts:
        raise Refusal(f"{one_line(path)} is no place for a replica.", Code.MALFORMED)
    return Git(path, caller.sender.variables)


@answers(DescribeReplica)
async def describe_replica(parts: Parts, request: DescribeReplica, caller: Caller) -> Json:
    async with parts.request_locks[request.path]:
        given: Json = cattrs.unstructure(replicas.last_given(_replica(request.path, caller).folder))
    return given


@answers(GiveReplica)
async def give_replica(parts: Parts, request: GiveReplica, caller: Caller) -> None:
    assert caller.parcel
    async with parts.request_locks[request.path]:
        await run_git(replicas.take_parcel, _replica(request.path, caller), caller.parcel)
    await parts.watchers.bring_all_up_to_date()


@answers(Arrive)
async def arrive(parts: Parts, request: Arrive, caller: Caller) -> None:
    assert caller.parcel
    receipt, replica = {_RECEIPT + request.key: caller.hub}, str(_replica(request.replica, caller).folder)

    def environment_of(session_id: str) -> Environment:
        return replace(
            caller.sender, variables=caller.sender.variables | request.variables.get(session_id, {})
        )

    async with parts.request_locks[request.key]:
        if _RECEIPT + request.key not in parts.foundation.records:
            origin = Origin(replica, replica)
            shared = tuple(filter(os.path.isdir, dict.fromkeys(request.hubs_folders)))
            await arrivals.take_in(
                parts,
                parts.machines.links,
                parts.plans,
                caller.parcel,
                origin,
                environment_of,
                lambda _: Journey(hubs_folders=shared),
                receipt,
            )
    if parts.clerk:
        await parts.clerk.catch_up()


@answers(HasArrived)
async def has_arrived(parts: Parts, request: HasArrived, _: Caller) -> bool:
    async with parts.request_locks[request.key]:
        return _RECEIPT + request.key in parts.foundation.records


@answers(Depart)
async def depart(parts: Parts, request: Depart, caller: Caller) -> None:
    assert caller.parcel
    departures = parts.machines.departures
    async with parts.request_locks[request.key]:
        departure = departures.by_key.get(request.key) or await departures.begin(
            request.key,
            [parts.directory.find(request.session)],
            None,
            None,
            may_pause=request.may_pause,
            asked_by=caller.hub,
        )
        await departures.pack(
            departure, caller.parcel, replicas.last_given(Path(departure.sessions[0].work.project))
        )


@answers(Release)
async def release(parts: Parts, request: Release, _: Caller) -> list[str]:
    departures = parts.machines.departures
    async with parts.request_locks[request.key]:
        if (departure := departures.by_key.get(request.key)) and request.is_taken:
            return await departures.finish(departure)
        if departure:
            await departures.call_off(departure)
    return []


@answers(CopySession)
async def copy_session(parts: Parts, request: CopySession, caller: Caller) -> None:
    assert caller.parcel
    session = parts.directory.find(request.session)
    with trio.move_on_after(60):
        session = await parts.directory.once_recorded(session)
    git = Git(session.work.project, caller.sender.variables)
    await run_git(packing.pack_copy, git, parts, session, caller.parcel, request.size, request.digest)
