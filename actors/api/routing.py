"""The way in for every request. It vets the caller, and has the request answered where its session is.

No handler need know of machines. A request's `reach` says whether it is sent to its session's machine, or
that session is brought here for it.
"""

import itertools
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import trio

from ...domain.errors import Code, Refusal
from ...domain.machines import ANY, HERE
from ...domain.rows.lookup import find
from ...domain.rows.on_machines import KeptCommand, UsersCommand
from ...domain.rows.row import Row
from ...domain.session import commands, why_not
from ...domain.session.record import Session
from ...domain.task import Task
from ...domain.text import one_line
from ...protocol.changes import ExportDiff
from ...protocol.landing import MergeMany
from ...protocol.output import ReadOutput
from ...protocol.plans import ApprovePlan
from ...protocol.request import Ask, Request, Result
from ...protocol.sessions import Act, ListRuns, Purge
from ...protocol.starting import DispatchOnce, Fork
from ...workspace.carrying.parcels import listed_files
from ...workspace.files import delete_folder
from ..dispatch import forker
from ..machines.link import Link
from ..machines.pipes import Unreachable
from ..machines.remote_rows import RemoteRow
from ..parts import Parts
from ..roster.caller import Caller
from .enclosures import require_may_ask
from .output import page_of
from .sessions import runs_of
from .table import answer_here

_ALSO_COPIED = (ReadOutput, ListRuns, Fork)


async def answer(parts: Parts, request: Request[Result], caller: Caller) -> Result:
    """Carries out a request, if this caller may make it."""
    if caller.inside:
        require_may_ask(parts, request, caller.inside)
    if request.reach == "link" and not caller.hub:
        raise Refusal("Only a hub may ask that, over its link.", Code.NOT_ALLOWED)
    tasks = _tasks_in(request)
    for name in {task.machine for task in tasks} - {None, HERE}:
        _require_machine(parts, str(name), caller)
    if caller.hub or request.reach == "hub" or not parts.machines.links.by_name:
        return await answer_here(parts, request, caller)
    rows = _rows_named_in(parts, request, tasks)
    were_here = [row.id for row in rows if row.id in parts.directory.sessions]
    try:
        async with caller.waiting_elsewhere() if len(were_here) < len(rows) else nullcontext():
            result = await _routed(parts, request, rows, caller)
    except Refusal:
        if all(each not in parts.machines.rows.by_id for each in were_here):
            raise
        # It has left while the request was on its way to it.
        result = await _routed(parts, request, _rows_named_in(parts, request, tasks), caller)
    if tasks or isinstance(request, Act | Fork | ApprovePlan):
        await _see_off(
            parts,
            [
                *(row.id for row in rows),
                *(task.id for task in tasks),
                *(getattr(request, "items", None) or ()),
            ],
        )
    return cast(Result, _with_rows_as_shown(parts, result))


def _tasks_in(request: Request[Any]) -> Sequence[Task]:
    task = getattr(request, "task", None)
    return [task] if isinstance(task, Task) and not request.in_passing else getattr(request, "tasks", ())


def _require_machine(parts: Parts, name: str, caller: Caller) -> None:
    require_user(caller)
    parts.settings.reload()
    parts.machines.links.take_settings()
    if name != ANY:
        parts.machines.links.find(name)


def require_user(caller: Caller) -> None:
    """No fence reaches to another machine."""
    if caller.inside:
        raise Refusal(
            "A session can't act on another machine. Ask the user, who can from outside.", Code.NOT_ALLOWED
        )


def _rows_named_in(parts: Parts, request: Request[Any], tasks: Sequence[Task]) -> list[Row]:
    """Returns the rows that a request is about. A name that fits none is left for its handler to refuse."""
    names = [*filter(None, [getattr(request, "session", None)]), *getattr(request, "sessions", ())]
    rows = []
    for name in (*names, *(each for task in tasks for each in task.after)):
        try:
            rows.append(find(parts.feed.rows, name))
        except Refusal as refusal:
            if refusal.code is Code.AMBIGUOUS and not hasattr(request, "sessions"):
                raise
    if (cwd := getattr(request, "cwd", None)) and not os.path.isdir(cwd):  # noqa: PTH112
        # A view that completes what is typed for a session asks about its directory.
        rows += itertools.islice(
            (each.row for each in parts.machines.rows.by_id.values() if each.row.cwd == cwd), 1
        )
    return rows


async def _routed(parts: Parts, request: Request[Any], rows: Sequence[Row], caller: Caller) -> Any:
    remote_rows = parts.machines.rows
    remotes = [remote_rows.by_id[row.id] for row in rows if row.id in remote_rows.by_id]
    command = request.command if isinstance(request, Act) else None
    is_kept = isinstance(command, UsersCommand) and rows and (remotes or remote_rows.kept.get(rows[0].id))
    if (remotes or is_kept) and request.confined != "reads":
        require_user(caller)
    if is_kept and isinstance(command, UsersCommand):
        await parts.machines.outbox.accept(rows[0], command)
        return parts.feed.json_of(rows[0].id)
    is_landing = isinstance(request, MergeMany) or isinstance(command, commands.Merge | commands.Unmerge)
    if isinstance(request, Purge):
        parts.machines.spread_plans.require_no_task_away(rows)
    is_together = len(remotes) == len(rows) and len({each.machine for each in remotes}) == 1
    if (request.reach == "home" or is_landing) and not (
        is_landing and is_together and all(_lands_there(parts, each) for each in remotes)
    ):
        with parts.machines.sender.holding([row.id for row in rows]):
            async with trio.open_nursery() as nursery:
                for remote in remotes:
                    nursery.start_soon(
                        _borrow, parts, remote, is_landing and not isinstance(command, commands.Unmerge)
                    )
            try:
                return await answer_here(parts, request, caller)
            finally:
                for remote in remotes:
                    parts.machines.refusals.pop(remote.row.id, None)
    names = {task.machine for task in _tasks_in(request)} - {None, ANY}
    if not is_together or isinstance(request, DispatchOnce) or names - {remotes[0].machine.name}:
        return await answer_here(parts, request, caller)
    if isinstance(request, Purge):
        return await _purge_there(parts, request, remotes[0], caller)
    try:
        return await _ask_there(parts, request, remotes[0], caller)
    except Unreachable:
        if isinstance(request, _ALSO_COPIED) and (copy := parts.machines.copies.session(rows[0].id)):
            return await _answer_from_copy(parts, request, copy, caller)
        raise


def _lands_there(parts: Parts, remote: RemoteRow) -> bool:
    """True if its target is the branch of another session there, whose queue is then there too."""
    target = remote.row.worktree and remote.row.worktree.target
    worktrees = (
        each.row.worktree
        for each in parts.machines.rows.on(remote.machine)
        if each.row.project == remote.row.project
    )
    return any(each and each.branch == target and each.status == "ready" for each in worktrees)


async def _borrow(parts: Parts, remote: RemoteRow, is_merge: bool) -> None:
    """Brings a session here. If that fails, the handler refuses with the cause when it looks for it."""
    machines, row = parts.machines, remote.row
    try:
        if is_merge:
            why_not.require(why_not.merge, row)
        elif row.mid_run:
            why_not.require(why_not.share, row)
        await machines.bringer.bring_home(remote, None)
        await parts.repositories.mend(parts.directory.find(row.id))
    except Refusal as refusal:
        machines.refusals[row.id] = refusal


async def _ask_there(parts: Parts, request: Request[Any], remote: RemoteRow, caller: Caller) -> Any:
    machines, machine = parts.machines, remote.machine
    link = await machine.reach(in_passing=request.in_passing)
    if not request.in_passing:
        await machines.links.changed.until(
            lambda: machine.link is not link or not machines.bringer.is_moving(remote.row.id)
        )
    latest = machines.rows.by_id.get(remote.row.id)
    if latest is None or latest.machine is not machine:
        return await answer(parts, request, caller)
    if latest.origin and not (request.in_passing or isinstance(request, Act | Purge)):
        await machines.replicas.refresh(machine, link, latest.row.project)
    try:
        return await _asker_for(request, link, caller)(_as_sent(request, latest, parts))
    except Unreachable as away:
        if request.in_passing:
            raise
        if request.confined == "reads":
            if not (machine.settings and machine.settings.slurm is not None):
                raise
            # A clerk and a job take turns.
            await machine.after(link)
            return await _asker_for(request, await machine.reach(), caller)(_as_sent(request, latest, parts))
        # So it is not answered from the hub's copy either.
        raise Refusal(f"{away} It may or may not have done this.", away.code, **away.details) from None


async def _purge_there(parts: Parts, request: Purge, remote: RemoteRow, caller: Caller) -> None:
    row = remote.row
    if not request.force and (left := left_behind_by(parts, row)):
        raise Refusal(
            f"Purging {row.id} would destroy the ignored files that stayed here when it moved "
            f"({one_line(', '.join(left), 200)}). Move it back and save them, or add --force.",
            Code.WOULD_DESTROY,
            files=left[:1000],
            commits=[],
        )
    await _ask_there(parts, request, remote, caller)
    await trio.to_thread.run_sync(delete_folder, parts.folders.kept(row.id))


def left_behind_by(parts: Parts, row: Row) -> list[str]:
    return listed_files(parts.folders.left_behind(row.worktree.path)) if row.worktree else []


def _asker_for(request: Request[Any], link: Link, caller: Caller) -> Ask:
    """A patch is read over a connection of its own, as the machine keeps one for each."""
    if not isinstance(request, ExportDiff):
        return link.ask
    if request.start == 0 or caller.ask_for_patch is None:
        line = link.open_line()
        caller.ask_for_patch = line.ask
        caller.on_close.add(lambda _: line.close())
    return caller.ask_for_patch


def _as_sent(request: Request[Any], remote: RemoteRow, parts: Parts) -> Request[Any]:
    """Returns a request with ids in place of names, and with the machine's paths."""

    def moved(task: Task) -> Task:
        source = remote.origin.source if remote.origin else None
        is_in_source = source is not None and Path(task.cwd).is_relative_to(source)
        cwd = remote.row.project + (task.cwd.removeprefix(source or "") if is_in_source else "")
        after = tuple(find(parts.feed.rows, each).id for each in task.after)
        return replace(task, cwd=cwd, after=after, machine=None)

    fields: dict[str, Any] = {"session": remote.row.id} if getattr(request, "session", None) else {}
    if tasks := tuple(map(moved, _tasks_in(request))):
        fields |= {"tasks": tasks} if hasattr(request, "tasks") else {"task": tasks[0]}
    return replace(cast(Any, request), **fields)  # type: ignore[no-any-return]


async def _answer_from_copy(
    parts: Parts, request: ReadOutput | ListRuns | Fork, copy: Session, caller: Caller
) -> Any:
    if isinstance(request, ReadOutput):
        return await trio.to_thread.run_sync(page_of, copy.conversation.file, request)
    if isinstance(request, ListRuns):
        return runs_of(parts, copy)
    recorded = [
        number for number, run in enumerate(copy.history.runs, 1) if run.recording and run.recording.after
    ]
    if not recorded:
        asked = one_line(next((each.text for each in copy.undelivered), copy.summary.brief), 1000)
        raise Refusal(
            f"{copy.id} is away, and no run of it was recorded. Its task was: {asked}", Code.WRONG_STATE
        )
    at = recorded[-1] if request.at is None else request.at
    await forker.fork(parts, parts.starter, replace(request, at=at), caller.sender, copy)
    return parts.feed.json_of(request.id)


async def _see_off(parts: Parts, session_ids: Sequence[str]) -> None:
    """Returns once those that are to run elsewhere can go on without the hub, or must wait for a link."""
    machines = parts.machines
    away: set[str | None] = set()
    for session_id in session_ids:
        row = parts.feed.rows.get(session_id)
        try:
            if row and row.machine not in away:
                await machines.sender.see_off(session_id)
        except Refusal:
            away.add(row.machine if row else None)
    if parts.settings.current.daily_budget is not None:
        await machines.accounts.catch_up(
            {machines.rows.by_id[each].machine for each in session_ids if each in machines.rows.by_id}
        )


def _with_rows_as_shown(parts: Parts, result: Any) -> Any:
    """Returns a result with each row of another machine as this board shows that."""
    if isinstance(result, list):
        return [_with_rows_as_shown(parts, each) for each in result]
    if not isinstance(result, dict):
        return result
    if "badges" in result:
        is_remote = result["id"] in parts.machines.rows.by_id
        return result | parts.feed.json_of(result["id"]) if is_remote else result
    return result | {
        key: _with_rows_as_shown(parts, result[key]) for key in ("row", "first") if key in result
    }


async def give_kept_command(parts: Parts, session_id: str, command: KeptCommand) -> None:
    await answer_here(parts, Act(session_id, command), Caller(parts.environments.of(session_id)))
