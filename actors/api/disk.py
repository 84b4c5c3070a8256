"""Answers the request that measures the board's use of the disk, and frees what can go."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Literal

import trio

from ...domain.errors import Code, Refusal
from ...domain.repository.cleaning import Cleaning
from ...domain.session.record import Session
from ...domain.worktree import landing_folder_name
from ...protocol.disk import Clean, DiskJson, PlaceJson
from ...protocol.request import new_id
from ...workspace.disk_use import folders_of, size_of
from ...workspace.files import names_in
from ...workspace.runner import Git
from ..machines.machine import Machine
from ..parts import Parts
from ..roster.caller import Caller
from .table import answers

# Measuring and deleting are bound by the disk.
_AT_ONCE = 4


@answers(Clean)
async def clean(parts: Parts, request: Clean, caller: Caller) -> DiskJson:
    if caller.inside:
        raise Refusal("A session can't clean the others' worktrees. Ask the user to.", Code.NOT_ALLOWED)
    disk: DiskJson = {"bytes": 0, "freed": 0, "places": [], "unreached": []}
    turns = trio.CapacityLimiter(_AT_ONCE)

    async def add(visit: Callable[[], Awaitable[PlaceJson]]) -> None:
        async with turns:
            disk["places"].append(await visit())

    async with trio.open_nursery() as nursery:
        for machine in () if caller.hub else parts.machines.links.by_name.values():
            nursery.start_soon(_add_machine, disk, machine, request)
        for visit in _visits(parts, request, caller):
            nursery.start_soon(add, visit)
    places = sorted((each for each in disk["places"] if each["bytes"]), key=lambda each: -each["bytes"])
    total, freed = sum(each["bytes"] for each in places), sum(each["freed"] for each in places)
    return {"bytes": total, "freed": freed, "places": places, "unreached": disk["unreached"]}


def _visits(parts: Parts, request: Clean, caller: Caller) -> list[Callable[[], Awaitable[PlaceJson]]]:
    sessions, kept = parts.directory.sessions, names_in(parts.folders.all_kept)
    # Of the rows that share a worktree, one that is open speaks for it.
    with_worktree = (each for each in sessions.values() if each.work.has_ready_worktree)
    owners = {each.work.checkout: each for each in sorted(with_worktree, key=lambda each: each.open)}
    return [
        *(partial(_worktree, parts, each, request, caller) for each in owners.values()),
        *(
            partial(_landing, parts, each, request)
            for each in {each.work.project for each in sessions.values()}
        ),
        *(
            partial(_measured, "kept", [parts.folders.kept(each)], sessions[each])
            for each in kept & sessions.keys()
        ),
        partial(_measured, "records", [parts.folders.all_records], "Recorded runs"),
    ]


async def _measured(
    kind: Literal["worktree", "landing", "kept", "records"], folders: list[Path], owner: Session | str
) -> PlaceJson:
    session, name = (None, owner) if isinstance(owner, str) else (owner.id, owner.name)
    return {
        "kind": kind,
        "path": str(folders[0]),
        "machine": None,
        "session": session,
        "name": name,
        "bytes": await trio.to_thread.run_sync(size_of, folders, abandon_on_cancel=True),
        "freed": 0,
        "reason": "These are the only copies of files that were moved out of its worktree."
        if kind == "kept"
        else None,
    }


async def _worktree(parts: Parts, session: Session, request: Clean, caller: Caller) -> PlaceJson:
    worktree = session.work.worktree
    assert worktree
    place = await _measured("worktree", folders_of(worktree.path), session)
    try:
        if parts.repositories.has_operation_on_worktree(session) or session.id in parts.leaving:
            raise Refusal("The board is at work there.", Code.IN_USE)
        if request.dry_run:
            found = await parts.cleaner.look(session, Git(session.work.project, caller.sender.variables))
            place["freed"], place["reason"] = (
                await trio.to_thread.run_sync(size_of, found.folders),
                found.remark,
            )
        elif place["bytes"]:
            cleaning = Cleaning(id=new_id(), session=session.id, worktree=worktree)
            cleaning = await parts.repositories.carry_out(session, cleaning, caller.sender)
            place["freed"], place["reason"] = cleaning.freed, " ".join(cleaning.remarks) or None
    except (Refusal, OSError) as error:
        place["reason"] = str(error)
    return place


async def _landing(parts: Parts, project: str, request: Clean) -> PlaceJson:
    names = (landing_folder_name(project, parts.folders.root, is_confined=each) for each in (False, True))
    folders = [
        folder for name in names for trees in parts.trees.all for folder in folders_of(str(trees / name))
    ]
    folders.sort(key=lambda each: not each.exists())
    place = await _measured("landing", folders, f"Landing checks of {Path(project).name}")
    try:
        parts.repositories.require_no_checking(project)
        if place["bytes"] and not request.dry_run:
            await parts.landing_checker.delete_worktrees(folders)
        place["freed"] = place["bytes"]
    except (Refusal, OSError) as error:
        place["reason"] = str(error)
    return place


async def _add_machine(disk: DiskJson, machine: Machine, request: Clean) -> None:
    """No machine is woken for this."""
    try:
        if machine.link is None:
            raise Refusal("It is not connected.")
        for place in (await machine.link.ask(request))["places"]:
            place["machine"] = machine.name
            disk["places"].append(place)
    except Refusal as refusal:
        disk["unreached"].append(f"{machine.name} was left out. {refusal}")
