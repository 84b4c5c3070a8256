"""Answers the requests that start sessions, and those that help a person to write a task."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from ...domain import limits
from ...domain.errors import Code, Refusal
from ...domain.rows.lookup import find
from ...domain.scheduling import confined_permissions, each
from ...domain.scheduling.new_session import ONCE_PREFIX, once_digest
from ...domain.task import Task
from ...domain.worktree import Checkout
from ...pi import preferences
from ...pi.folders import agent_folder
from ...protocol.rows import RowJson
from ...protocol.starting import (
    CheckoutJson,
    DescribeCheckout,
    Dispatch,
    DispatchEach,
    DispatchMany,
    DispatchOnce,
    Fork,
    ListAgents,
    ListModels,
    ModelsJson,
    OfferSetUp,
    OnceJson,
    Prewarm,
    SaveSetUp,
    SetUpOfferJson,
)
from ...workspace import checkouts
from ...workspace.project.git_config import save_check, save_set_up, saved_check
from ...workspace.project.set_up import find_offer
from ...workspace.runner import Git
from ..dispatch import forker
from ..dispatch.starter import Start
from ..kernel.git_threads import run_git
from ..parts import Parts
from ..roster.caller import Caller
from .enclosures import confined_session
from .routing import answer
from .table import answers


@answers(Dispatch)
async def dispatch(parts: Parts, request: Dispatch, caller: Caller) -> RowJson:
    _require_may_follow(parts, [request.task], caller)
    await parts.starter.start([Start(request.task)], caller.sender)
    return parts.feed.json_of(request.task.id)


@answers(DispatchMany)
async def dispatch_many(parts: Parts, request: DispatchMany, caller: Caller) -> list[RowJson]:
    _require_may_follow(parts, request.tasks, caller)
    if any(task.after for task in request.tasks):
        raise Refusal("Tasks that start together can't follow another session. Drop --after.", Code.INVALID)
    await parts.starter.start(list(map(Start, request.tasks)), caller.sender, as_rivals=request.as_rivals)
    return [parts.feed.json_of(task.id) for task in request.tasks]


def _require_may_follow(parts: Parts, tasks: Sequence[Task], caller: Caller) -> None:
    if starter := confined_session(parts, caller):
        for earlier in {name for task in tasks if task.inherit for name in task.after}:
            confined_permissions.require_may_follow(
                starter, parts.directory.find(earlier), parts.directory.sessions
            )


@answers(DispatchEach)
async def dispatch_each(parts: Parts, request: DispatchEach, caller: Caller) -> RowJson:
    tasks = each.tasks_for(request.task, request.items)
    await parts.starter.start(list(map(Start, tasks)), caller.sender)
    return parts.feed.json_of(tasks[0].id)


@answers(DispatchOnce)
async def dispatch_once(parts: Parts, request: DispatchOnce, caller: Caller) -> OnceJson:
    if not (request.tasks and all(task.once and task.once.strip() for task in request.tasks)):
        raise Refusal("The key of --once is empty. Give one that tells this task from others.", Code.INVALID)
    tasks = list(request.tasks) if request.items is None else each.tasks_for(request.tasks[0], request.items)
    _require_may_follow(parts, tasks, caller)
    keys = {task.id: once_digest(task.once or "") for task in tasks}
    async with AsyncExitStack() as locks:
        for key in sorted(set(keys.values())):
            await locks.enter_async_context(parts.request_locks[key])
        known = _started_with(parts, set(keys.values()))
        new = [task for task in tasks if keys[task.id] not in known]
        if not request.as_rivals:
            # A list may have an item twice.
            first = {keys[task.id]: task for task in reversed(new)}
            new = [task for task in new if first[keys[task.id]] is task]
        if any(
            find(parts.feed.rows, name).id not in parts.directory.sessions
            for task in new
            for name in task.after
        ):
            await _start_after_remote(parts, new, keys, caller)
        elif new:
            await parts.starter.start(list(map(Start, new)), caller.sender, as_rivals=request.as_rivals)
        known = _started_with(parts, set(keys.values()))
    ids = [session_id for key in dict.fromkeys(keys.values()) for session_id in known.get(key, ())]
    purged = [each for each in ids if each not in parts.feed.rows]
    return {
        "ids": ids,
        "purged": purged,
        "first": parts.feed.json_of(new[0].id) if new else None,
        "started": len(new),
    }


async def _start_after_remote(
    parts: Parts, steps: Sequence[Task], keys: Mapping[str, str], caller: Caller
) -> None:
    """They start where the sessions are that they follow, and their keys are known here all the same."""
    for step in steps:
        await answer(parts, Dispatch(step), caller)
        used = {ONCE_PREFIX + keys[step.id]: step.id}
        await parts.persister.save_records(used)
        parts.foundation.records.update(used)


def _started_with(parts: Parts, keys: set[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for session in parts.directory.sessions.values():
        if session.once in keys:
            found.setdefault(session.once, []).append(session.id)
    purged = ((key, parts.foundation.records.get(ONCE_PREFIX + key)) for key in keys - found.keys())
    return found | {key: [session_id] for key, session_id in purged if session_id}


@answers(Fork)
async def fork(parts: Parts, request: Fork, caller: Caller) -> RowJson:
    await forker.fork(parts, parts.starter, request, caller.sender)
    return parts.feed.json_of(request.id)


@answers(Prewarm)
async def prewarm(parts: Parts, request: Prewarm, caller: Caller) -> None:
    await parts.prewarming.prewarm(request, caller)


@answers(ListModels)
async def list_models(parts: Parts, request: ListModels, caller: Caller) -> ModelsJson:
    folder, cwd = agent_folder(caller.sender), request.cwd
    models = await parts.foundation.preflight.models(caller.sender, cwd)
    scoped = preferences.scoped_models(folder, cwd, models)
    return {"default": preferences.starting_model(folder, cwd, models), "scoped": scoped, "models": models}


@answers(ListAgents)
async def list_agents(parts: Parts, request: ListAgents, caller: Caller) -> dict[str, str]:
    catalogue = await parts.starter.agents.catalogue(request.cwd, caller.sender)
    return {agent.name: agent.description for agent in {**catalogue.untrusted, **catalogue.agents}.values()}


@answers(DescribeCheckout)
async def describe_checkout(parts: Parts, request: DescribeCheckout, caller: Caller) -> CheckoutJson:
    git = _git_in(request.cwd, caller)
    checkout = await run_git(checkouts.find_checkout, git)
    is_confined = await parts.protector.would_confine(checkout.repo if checkout else None, caller.sender)
    return await run_git(_describe, git, checkout, is_confined)


def _describe(git: Git, checkout: Checkout | None, is_confined: bool) -> CheckoutJson:
    if checkout is None or checkout.head is None:
        return {"has_commit": False, "uncommitted": 0, "check": None, "sandbox": is_confined}
    # What is uncommitted inside a submodule can't be brought into a worktree.
    files = checkouts.uncommitted(git.at(checkout.root), submodules=False)
    check = saved_check(git.at(checkout.repo))
    return {"has_commit": True, "uncommitted": len(files), "check": check, "sandbox": is_confined}


@answers(OfferSetUp)
async def offer_set_up(parts: Parts, request: OfferSetUp, caller: Caller) -> SetUpOfferJson | None:
    found = await run_git(find_offer, _git_in(request.cwd, caller))
    if found is None:
        return None
    return {"command": found.command, "lock_files": list(found.lock_files), "check": found.check}


@answers(SaveSetUp)
async def store_set_up(parts: Parts, request: SaveSetUp, caller: Caller) -> None:
    git = _git_in(request.cwd, caller)
    if request.command is not None:
        await run_git(save_set_up, git, limits.checked_command(request.command, "set-up command"))
    if request.check is not None:
        await run_git(save_check, git, limits.checked_command(request.check, "check"))


def _git_in(cwd: str, caller: Caller) -> Git:
    return Git(Path(caller.sender.cwd, cwd), caller.sender.variables)
