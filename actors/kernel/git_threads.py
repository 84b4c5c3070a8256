"""Runs the blocking functions of workspace/ so that slow git holds up nobody else, and can be cancelled."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

import trio

from ...domain.session.record import Session
from ...persistence.folders import StoreFolders
from ...workspace.records.repository import Records
from ...workspace.runner import Git

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Result = TypeVar("Result")
_AT_ONCE = 4


async def run_git(
    work: Callable[Concatenate[Git, Arguments], Result],
    git: Git,
    /,
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Result:
    """Calls `work(git, ...)` in a thread of its own.

    Cancelling ends the git command that is running, with its hooks, and waits until `work` has given up.
    That `git` then runs nothing more.
    """
    working = threading.Lock()

    def call() -> Result:
        with working:
            git.leash.check()
            return work(git, *arguments, **options)

    # With Trio's shared limiter, forty slow commands in one repository would stop all other threads.
    try:
        return await trio.to_thread.run_sync(call, abandon_on_cancel=True, limiter=trio.CapacityLimiter(1))
    except trio.Cancelled:
        git.leash.pull()
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(working.acquire, limiter=trio.CapacityLimiter(1))
        working.release()
        raise


async def run_git_for_each(
    work: Callable[[Git, Item], Result], git: Git, items: Sequence[Item]
) -> list[Result]:
    """Calls `work(git, item)` for each item, a few at a time."""

    def for_each(git: Git) -> list[Result]:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(partial(work, git), items))

    return await run_git(for_each, git)


async def open_records(git: Git, folders: StoreFolders, session: Session) -> Records:
    """Returns a session's records. `git` is at its repository's main checkout."""
    return await run_git(Records.open, git, folders.records(session.work.project), session)


async def run_in_records(
    work: Callable[Concatenate[Records, Arguments], Result],
    records: Records,
    /,
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Result:
    """Is like `run_git`, for `work(records, ...)`."""
    return await run_git(lambda _: work(records, *arguments, **options), records.git)
