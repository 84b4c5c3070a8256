"""Fetches branches for whoever needs them fresh. One fetch serves all who ask, and none waits long for it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial

import trio
from attrs import Factory, define, evolve

from ...domain.errors import Code, Refusal
from ...domain.machines import replica_around
from ...domain.session.publishing import target_gone
from ...domain.session.record import Session
from ...domain.worktree import Target, Worktree
from ...workspace.remotes import fetching
from ...workspace.remotes.branches import default_branch
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git

# Seconds to wait for a remote, where a person has asked for what it has, and where work can go on without it.
WHEN_ASKED, IN_PASSING = 120.0, 15.0
# Tasks that waited for their turns share a fetch that is no older than this.
_FRESH_SECONDS = 30.0
# Begins the key of each repository's record in the store.
_PREFIX = "heard/"


@define(eq=False)
class _Fetch:
    number: int
    began_at: float
    # By Trio's clock.
    began: float
    over: trio.Event = Factory(trio.Event)
    failure: str | None = "it was interrupted"


@define(eq=False, slots=False)
class Fetcher:
    _hub: Hub
    # The latest of each repository's fetches: from each remote, and of each ref.
    _latest: dict[tuple[str, str], _Fetch] = Factory(dict)
    _count: int = 0

    async def fetch(
        self,
        project: str,
        branches: Iterable[Target],
        variables: Mapping[str, str],
        *,
        patience: float,
        since: float | None = None,
    ) -> dict[str, str]:
        """Returns why each remote that failed did. A fetch that began at `since` or later will do.

        One that outlasts the `patience` goes on, so that even a slow remote is caught up with in the end.
        """
        if replica_around(project):
            # The hub has the logins, and keeps its branches up to date.
            return {}
        by_remote, failures, known = defaultdict(list), {}, self._count
        for branch in dict.fromkeys(branches):
            by_remote[branch.remote].append(branch)

        async def from_one(remote: str) -> None:
            def will_do(fetch: _Fetch) -> bool:
                return fetch.number > known or (since is not None and since <= fetch.began_at <= time.time())

            fetch = partial(fetching.fetch, branches=by_remote[remote])
            if failure := await self._await_fetch(
                project, by_remote[remote], variables, fetch, will_do, patience
            ):
                failures[remote] = f"{remote} could not be fetched: {failure}"

        async with trio.open_nursery() as nursery:
            for remote in filter(None, by_remote):
                nursery.start_soon(from_one, remote)
        return failures

    async def require(self, project: str, branches: Iterable[Target], variables: Mapping[str, str]) -> None:
        for failure in (await self.fetch(project, branches, variables, patience=WHEN_ASKED)).values():
            raise Refusal(f"{failure}.", Code.GIT_FAILED)

    async def with_fresh_target(
        self, session: Session, worktree: Worktree, git: Git
    ) -> tuple[Worktree, list[str]]:
        """Fetches the branch that a worktree is about to start from. Returns remarks for its row too."""
        asked_at = session.run.queued_at if session.run and session.family.endings else session.created_at
        since, target = max(asked_at, time.time() - _FRESH_SECONDS), worktree.target
        if not target.remote:
            return worktree, []
        failures = await self.fetch(
            str(git.folder), [target], git.variables, patience=IN_PASSING, since=since
        )
        if failures:
            return worktree, [
                f"It started from {target} as that was last seen, as {failures[target.remote]}."
            ]
        if await run_git(Git.commit, git, target.ref) or not (
            heir := await self.heir_of(session, target, git)
        ):
            return worktree, []
        return evolve(worktree, target=heir, pushes_to=None), [target_gone(target, heir)]

    async def heir_of(self, session: Session, gone: Target, git: Git) -> Target | None:
        """Returns the branch that takes the place of a target which its remote has deleted."""
        heir, lookout = session.publication.into, git.unleashed()
        with suppress(Refusal), trio.move_on_after(IN_PASSING):
            if heir in (None, gone):
                heir = await run_git(default_branch, lookout, gone.source)
            if heir:
                await self.require(str(git.folder), [heir], git.variables)
                return heir if await run_git(Git.commit, lookout, heir.ref) else None
        return None

    async def _await_fetch(
        self,
        project: str,
        branches: list[Target],
        variables: Mapping[str, str],
        fetch: Callable[[Git], None],
        will_do: Callable[[_Fetch], bool],
        patience: float,
    ) -> str | None:
        remote = project, branches[0].remote
        while True:
            latest = self._latest.get(remote)
            if latest and not latest.over.is_set():
                with trio.move_on_at(latest.began + patience) as waiting:
                    await latest.over.wait()
                if waiting.cancelled_caught:
                    return "it is taking too long to answer"
                continue
            earlier = [self._latest.get((project, each.ref)) for each in branches]
            if all(each and will_do(each) for each in earlier):
                return next((each.failure for each in earlier if each and each.failure), None)
            self._count += 1
            new = self._latest[remote] = _Fetch(self._count, time.time(), trio.current_time())
            self._latest.update({(project, each.ref): new for each in branches})
            self._hub.branches["upstreams"].start(
                partial(self._run, new, fetch, Git(project, variables), remote[1])
            )

    async def _run(self, fetch: _Fetch, work: Callable[[Git], None], git: Git, remote: str) -> None:
        try:
            await run_git(work, git)
            fetch.failure = None
            await self.note_heard(str(git.folder), remote)
        except (Refusal, OSError) as error:
            fetch.failure = str(error)
        finally:
            fetch.over.set()

    def last_heard(self, project: str) -> dict[str, float]:
        """Returns when each of a repository's remotes last answered."""
        return dict(self._hub.foundation.records.get(_PREFIX + project) or {})

    async def note_heard(self, project: str, remote: str) -> None:
        record = {_PREFIX + project: self.last_heard(project) | {remote: time.time()}}
        self._hub.foundation.records.update(record)
        with suppress(Refusal):
            await self._hub.persister.save_records(record)
