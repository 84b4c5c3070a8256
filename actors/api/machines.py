"""Answers the user's requests about other machines, and `move`."""

import math
import time
from contextlib import suppress
from dataclasses import asdict

import trio

from ...domain.errors import Code, Refusal
from ...domain.machines import ANY, HERE, MOST_MACHINES, MachineSettings, require_name
from ...domain.rows.lookup import find
from ...domain.rows.row import Row, iso
from ...domain.scheduling.parties import party_of, require_movable
from ...domain.session.moving import Bound
from ...domain.session.record import Session
from ...domain.text import one_line
from ...persistence.settings import machine_from, settings_file, with_machine
from ...protocol.changes import CountChanges
from ...protocol.links import Examine, HasAnything, Leave
from ...protocol.machines import (
    AddMachine,
    ConnectMachine,
    ExaminedJson,
    ListMachines,
    MachineJson,
    Move,
    ReadManifest,
    RemoveMachine,
    StopMachine,
)
from ...protocol.request import Json, Request, Result
from ...protocol.rows import RowJson
from ...protocol.sessions import FindDirectory
from ...workspace.files import replace_file
from ..environments import runtime_not_writable
from ..machines.kubernetes import StatefulSet
from ..machines.links import Links, environment_key
from ..machines.machine import Machine
from ..machines.pipes import Unreachable
from ..parts import Parts
from ..roster.caller import Caller
from .routing import answer, left_behind_by, require_user
from .table import answers


@answers(ListMachines)
async def list_machines(parts: Parts, _: ListMachines, __: Caller) -> list[MachineJson]:
    links = _links(parts)
    # A supervisor that has only just started has yet to try them.
    with trio.move_on_after(3):
        await links.changed.until(
            lambda: (
                not any(
                    each.is_trying and not (each.failures or each.link) for each in links.by_name.values()
                )
            )
        )
    return [_json_of(parts, machine) for machine in links.by_name.values()]


def _links(parts: Parts) -> Links:
    parts.settings.reload()
    parts.machines.links.take_settings()
    return parts.machines.links


def _json_of(parts: Parts, machine: Machine) -> MachineJson:
    settings, record = machine.settings or MachineSettings(machine.name), machine.record
    return {
        "name": machine.name,
        "ssh": settings.ssh,
        "command": settings.command,
        "slurm": settings.slurm,
        "kubernetes": settings.kubernetes,
        "image": settings.image,
        "through": settings.through,
        "env": list(settings.env),
        "files": list(settings.files),
        "connected": machine.link is not None,
        "idle": machine.link.greeting["is_clerk"] if machine.link else record.is_resting,
        "reason": None if machine.link else machine.why_away,
        "last_seen": iso(time.time()) if machine.link else iso(record.seen_at) if record.seen_at else None,
        "version": record.version,
        "sessions": sum(not each.row.archived for each in parts.machines.rows.on(machine)),
        "running": len(parts.machines.rows.unsettled[machine.name]),
        "lease": record.lease,
    }


@answers(AddMachine)
async def add_machine(parts: Parts, request: AddMachine, caller: Caller) -> ExaminedJson:
    require_user(caller)
    require_name(request.name)
    given = {
        key: list(value) if isinstance(value, tuple) else value for key, value in asdict(request).items()
    }
    table = {key: value for key, value in given.items() if key != "name" and value not in (None, [])}
    settings = machine_from(request.name, table, "It can't be added")
    async with parts.request_locks[AddMachine, request.name]:
        links = _links(parts)
        if known := links.by_name.get(request.name):
            if known.settings == settings:
                return await _connect(parts, known, caller)
            if known.settings:
                raise Refusal(
                    f"There is a machine {request.name} already. "
                    f"Change it in {settings_file(parts.folders.root)}.",
                    Code.IN_USE,
                )
        elif len(links.by_name) >= MOST_MACHINES:
            raise Refusal(
                f"A board can have {MOST_MACHINES} machines at most. Remove one first.", Code.TOO_LARGE
            )
        machine = known or links.new_machine(request.name)
        machine.settings, machine.is_being_added = settings, True
        try:
            examined = await _connect(parts, machine, caller)
            _save(parts, request.name, table)
        except Refusal as refusal:
            if known is None:
                await links.forget(machine)
            if isinstance(refusal, Unreachable):
                raise Refusal(f"{request.name} was not added: {refusal.reason}.", Code.NOT_SET_UP) from None
            raise
        finally:
            machine.is_being_added = False
            links.take_settings()
    return examined


def _save(parts: Parts, name: str, table: Json | None) -> None:
    # It may be a link into the user's dotfiles.
    file = settings_file(parts.folders.root).resolve()
    try:
        mode = file.stat().st_mode & 0o777 if file.exists() else 0o600
        replace_file(file, with_machine(parts.folders.root, name, table), mode)
    except OSError as error:
        raise Refusal(f"{file} can't be written: {error.strerror}.", Code.STORE_FAILED) from None
    parts.settings.reload()


@answers(ConnectMachine)
async def connect_machine(parts: Parts, request: ConnectMachine, caller: Caller) -> ExaminedJson:
    require_user(caller)
    return await _connect(parts, _links(parts).find(request.name), caller)


async def _connect(parts: Parts, machine: Machine, caller: Caller) -> ExaminedJson:
    links = parts.machines.links
    try:
        parts.environments.keep(environment_key(machine.name), caller.sender)
    except OSError as error:
        raise runtime_not_writable(error) from None
    # A link that was made before has the variables that there were then, and may have lacked a login.
    earlier = machine.link
    machine.attempt.cancel()
    machine.want()
    links.keep_linked(machine)
    await links.changed.until(lambda: earlier is None or machine.link is not earlier)
    try:
        missing = await _ask_anew_if_moved(machine, Examine())
    except Unreachable as away:
        if (stateful_set := links.stateful_set_of(machine)) is None:
            raise
        # This raises unless the cluster itself answers.
        await stateful_set.find()
        missing = [f"It has no pod yet: {away.reason}."]
    return {**_json_of(parts, machine), "missing": missing}


async def _ask_anew_if_moved(machine: Machine, request: Request[Result]) -> Result:
    """Asks once more if the link breaks, as it does when a Slurm job takes over from the clerk."""
    link = await machine.reach(patience=math.inf)
    with suppress(Unreachable):
        return await link.ask(request)
    await machine.after(link)
    return await (await machine.reach(patience=math.inf)).ask(request)


@answers(ReadManifest)
async def read_manifest(parts: Parts, request: ReadManifest, _: Caller) -> Json:
    links = _links(parts)
    if (stateful_set := links.stateful_set_of(links.find(request.name))) is None:
        raise Refusal(f"{request.name} is not on Kubernetes, and so has no manifest.", Code.WRONG_STATE)
    await links.store_identity()
    return stateful_set.manifest


@answers(StopMachine)
async def stop_machine(parts: Parts, request: StopMachine, caller: Caller) -> None:
    require_user(caller)
    links = _links(parts)
    machine = links.find(request.name)
    if stateful_set := links.stateful_set_of(machine):
        if not machine.record.is_stopped:
            await machine.store(is_stopped=True)
            machine.attempt.cancel()
            machine.wanted.set()
        await stateful_set.stop()
    elif not machine.record.is_stopped:
        link = await machine.reach()
        await machine.store(is_stopped=True)
        with suppress(Unreachable):
            await link.ask(Leave())
    await links.changed.until(lambda: not (machine.is_trying and machine.record.is_stopped))


@answers(RemoveMachine)
async def remove_machine(parts: Parts, request: RemoveMachine, caller: Caller) -> list[str]:
    require_user(caller)
    machines, name = parts.machines, request.name
    machine = _links(parts).find(name)
    stateful_set, is_empty = machines.links.stateful_set_of(machine), False
    if not request.force:
        with suppress(Unreachable):
            # Only its supervisor can tell that a volume has nothing on it.
            link = await machine.reach(in_passing=not (stateful_set and machine.record.identity))
            is_empty = stateful_set is not None and not await link.ask(HasAnything())
        await _require_nothing_left(parts, machine, caller)
    may_have_job = (
        bool(machine.settings and machine.settings.slurm is not None) and not machine.record.is_stopped
    )
    if may_have_job and machine.link:
        with suppress(Unreachable):
            await stop_machine(parts, StopMachine(name), caller)
            may_have_job = False
    remotes = machines.rows.on(machine)
    unsent = [kept.text for each in remotes for kept in machines.rows.kept.get(each.row.id, ()) if kept.text]
    if machine.settings:
        _save(parts, name, None)
    await machines.links.forget(machine)
    await machines.bringer.give_up_on(name)
    await machines.sender.give_up_on(name)
    remarks = [f"Never delivered: {text}" for text in unsent]
    remarks += [
        "It is away, so any job of its goes on until its work is done. See `squeue --me`."
    ] * may_have_job
    return remarks + (await _delete(stateful_set, with_volume=is_empty) if stateful_set else [])


async def _delete(stateful_set: StatefulSet, *, with_volume: bool) -> list[str]:
    """Returns a sentence on anything that stays in the cluster."""
    name = stateful_set.name
    try:
        await stateful_set.delete(with_volume=with_volume)
    except Unreachable as away:
        with suppress(Unreachable):
            await stateful_set.stop()
        return [f"Its StatefulSet and volume, {name}, could not be deleted: {away.reason}."]
    if with_volume:
        return []
    return [
        "Its volume stays, as it may have sessions or their files. Adding the machine again finds them, and "
        f"`kubectl delete pvc {name}` destroys them."
    ]


async def _require_nothing_left(parts: Parts, machine: Machine, caller: Caller) -> None:
    machines = parts.machines
    rows = [
        parts.feed.rows[each.row.id]
        for each in machines.rows.on(machine)
        if each.origin or machines.bringer.is_moving(each.row.id)
    ]
    open_rows = [
        row.id
        for row in rows
        if row.mid_run
        or row.pending
        or machines.bringer.is_moving(row.id)
        or await _may_have_work(parts, row, caller)
    ]
    if open_rows:
        raise Refusal(
            f"{machine.name} has work that has not landed: {one_line(', '.join(open_rows), 200)}. "
            f"Merge or purge that, or bring it here with `agent-board move`. --force leaves it there.",
            Code.WOULD_DESTROY,
            sessions=open_rows,
        )


async def _may_have_work(parts: Parts, row: Row, caller: Caller) -> bool:
    if row.worktree is None or row.worktree.status != "ready" or row.only_reads:
        return False
    if row.stale or left_behind_by(parts, row) or (row.changes and row.changes.files):
        return True
    # Its row's count may be a moment old.
    with suppress(Refusal):
        return (await answer(parts, CountChanges(row.id), caller))["files"] > 0
    return True


@answers(Move)
async def move(parts: Parts, request: Move, caller: Caller) -> RowJson:
    require_user(caller)
    links, machines = _links(parts), parts.machines
    session_id = find(parts.feed.rows, request.session).id
    if request.to == ANY:
        request = Move(session_id, await machines.rooms.roomiest_for(parts.feed.rows[session_id]))
    destination = None if request.to == HERE else links.find(request.to)
    if destination:
        await destination.reach()
    machines.refusals.pop(session_id, None)
    known = len(parts.foundation.warnings)
    try:
        while (remote := links.rows.by_id.get(session_id)) and remote.machine is not destination:
            await machines.bringer.bring_home(remote, request.to)
        if session := parts.directory.sessions.get(session_id):
            await _send_on(parts, session, destination)
        await machines.sender.see_off(session_id)
    except Unreachable as away:
        if not (machines.bringer.is_moving(session_id) or session_id in machines.sender.due):
            raise
        raise Refusal(
            f"{away} The move finishes when it is back.", Code.UNREACHABLE, **away.details
        ) from None
    # It has gone if its machine was removed meanwhile.
    row = find(parts.feed.rows, session_id)
    if (remote.machine if (remote := links.rows.by_id.get(session_id)) else None) is not destination:
        raise machines.refusals.get(session_id) or Refusal(
            f"{session_id} was moved elsewhere meanwhile.", Code.INTERRUPTED
        )
    is_with_clerk = destination and destination.link and destination.link.greeting["is_clerk"]
    if row.worktree and row.worktree.status == "ready" and not is_with_clerk:
        # This waits until its worktree has been made there.
        try:
            await answer(parts, FindDirectory(session_id), caller)
        except Refusal as refusal:
            text = f"{session_id} has moved with all its work, but its worktree could not be made: {refusal}"
            raise Refusal(text, refusal.code, **refusal.details) from None
    await parts.machines.accounts.catch_up(filter(None, [destination]))
    moved = parts.feed.json_of(session_id)
    return moved | {"notes": [*moved["notes"], *parts.foundation.warnings[known:]]}


async def _send_on(parts: Parts, session: Session, destination: Machine | None) -> None:
    party = party_of([session], parts.directory.sessions)
    if destination:
        require_movable(party)
        await parts.router.ask(session.id, Bound(destination.name))
        return
    for each in (each for each in party if each.journey.destination):
        await parts.router.ask(each.id, Bound(None))
