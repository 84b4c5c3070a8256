"""Decides when a repository's remotes are asked for news.

A repository with no shared work open is never asked.
"""

import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.session.record import Session
from ...domain.session.shared_work import awaits_ci, is_followed, remote_branches_of
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.broadcast import Broadcast
from ..kernel.locks import KeyedLock
from ..remotes.fetcher import IN_PASSING, WHEN_ASKED, Fetcher
from ..remotes.gh import Gh
from ..repository.repositories import Repositories
from ..repository.watching.watchers import Watchers
from .arrivals import Arrivals, standing
from .hearing import Hearing

# Seconds between rounds while a client watches or has just asked about rows, and otherwise.
WATCHED_INTERVAL, UNWATCHED_INTERVAL = 60.0, 300.0
# For so long after a row's last change, a supervisor with nothing else to do stays to hear how its CI ends.
_CI_AWAITED = 2 * 3600.0


class Upstreams:
    def __init__(
        self, hub: Hub, fetcher: Fetcher, gh: Gh, repositories: Repositories, watchers: Watchers
    ) -> None:
        self._hub = hub
        self._fetcher = fetcher
        self._gh = gh
        self._watchers = watchers
        self._arrivals = Arrivals(hub, repositories)
        # By repository: its followed rows with their standings, and when its last round began.
        self._rows: dict[str, dict[str, object]] = defaultdict(dict)
        self._asked_at: dict[str, float] = {}
        self._project_of: dict[str, str] = {}
        # The repositories that have a task, and those with a row that has changed since that last looked.
        self._served: set[str] = set()
        self._changed: set[str] = set()
        # The environment of whoever last asked for news. An old session's may name an ssh-agent that has
        # gone.
        self._askers: dict[str, Environment] = {}
        self._turns = KeyedLock()
        self._stirred = Broadcast()

    def start(self) -> None:
        self._hub.directory.observers.append(self._on_change)
        self._watchers.on_interest.append(self._stirred.announce)
        for session in self._hub.directory.sessions.values():
            self._on_change(session.id, session)

    @property
    def awaits_ci(self) -> bool:
        followed = (self._hub.directory.sessions[each] for each in self._project_of)
        return any(awaits_ci(each) and time.time() < each.updated_at + _CI_AWAITED for each in followed)

    async def hear_now(self, session: Session, asker: Environment, since: float | None = None) -> Session:
        """Returns a session with the latest news, for which a round that began after `since` will do."""
        project, since = session.work.project, time.time() if since is None else since
        if remote_branches_of(session):
            self._askers[project] = asker
            async with self._turns[project]:
                if self._asked_at.get(project, 0) <= since or session.id not in self._project_of:
                    await self._hear(project, {*self._rows[project], session.id}, WHEN_ASKED, session.id)
                await self._finish_arrived(project)
        return self._hub.directory.find(session.id)

    def _on_change(self, session_id: str, session: Session | None) -> None:
        if session and is_followed(session):
            project = self._project_of[session_id] = session.work.project
            if self._rows[project].get(session_id) == (facts := standing(session)):
                return
            self._rows[project][session_id] = facts
        elif project := self._project_of.pop(session_id, ""):
            del self._rows[project][session_id]
            self._arrivals.forget(session_id)
        else:
            return
        self._changed.add(project)
        self._stirred.announce()
        if project not in self._served:
            self._served.add(project)
            self._hub.branches["upstreams"].start(partial(self._serve, project), project)

    async def _serve(self, project: str) -> None:
        self._asked_at.setdefault(project, max(self._fetcher.last_heard(project).values(), default=0))
        while self._rows[project] and not self._hub.closing.is_set():
            async with self._turns[project]:
                if self._seconds_left(project) <= 0:
                    await self._hear(project, set(self._rows[project]), IN_PASSING)
                await self._finish_arrived(project)
            # A machine that has slept finds out within a minute.
            with trio.move_on_after(min(max(self._seconds_left(project), 0), WATCHED_INTERVAL)):
                await self._stirred.until(
                    lambda: project in self._changed or self._seconds_left(project) <= 0
                )
        self._served.discard(project)

    def _seconds_left(self, project: str) -> float:
        elapsed = time.time() - self._asked_at[project]
        interval = (
            WATCHED_INTERVAL if self._watchers.was_of_interest(WATCHED_INTERVAL) else UNWATCHED_INTERVAL
        )
        # The clock may have been set back.
        return interval - elapsed if elapsed > -interval else 0

    async def _hear(
        self, project: str, session_ids: set[str], patience: float, in_full: str | None = None
    ) -> None:
        self._asked_at[project] = time.time()
        if sessions := list(filter(None, map(self._hub.directory.sessions.get, session_ids))):
            await Hearing(
                self._hub, self._fetcher, self._gh, self._git(project, sessions), sessions, in_full
            ).run(patience)
        self._hub.directory.changed.announce()

    async def _finish_arrived(self, project: str) -> None:
        self._changed.discard(project)
        if sessions := [self._hub.directory.sessions[each] for each in self._rows[project]]:
            # The repository may be gone.
            with suppress(Refusal, OSError):
                await self._arrivals.finish_among(self._git(project, sessions), sessions)

    def _git(self, project: str, sessions: list[Session]) -> Git:
        newest = max(sessions, key=lambda each: each.updated_at)
        return Git(project, (self._askers.get(project) or self._hub.environments.of(newest.id)).variables)
