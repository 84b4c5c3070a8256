"""Keeps a watcher for each repository in which some row depends on where its target branch is."""

import math
from collections.abc import Callable
from functools import partial

import trio
from attrs import Factory, define

from ....domain.repository.watching import is_watched
from ....domain.session.record import Session
from ...kernel.supervision import Branch
from ...roster.directory import Directory
from ..queue_progress import QueueProgress
from .comparer import Comparer
from .watcher import Watcher


@define(eq=False, slots=False)
class Watchers:
    _branch: Branch
    _directory: Directory
    _queues: QueueProgress
    _new_comparer: Callable[[str], Comparer]
    _by_project: dict[str, Watcher] = Factory(dict)
    _by_session: dict[str, Watcher] = Factory(dict)
    # The clients that are pushed rows. While there is none, nobody could see a row go stale.
    _audience: set[object] = Factory(set)
    # These are called when a client begins to watch, or asks about rows. The last was at this time.
    on_interest: list[Callable[[], None]] = Factory(list)
    _interest_at: float = -math.inf

    def start(self) -> None:
        """Catches up with what happened while no supervisor ran, and follows every change from now on."""
        self._directory.observers.append(self._on_change)
        self._queues.observers.append(self._on_queue_change)
        for session in self._directory.sessions.values():
            self._on_change(session.id, session)

    def add_viewer(self, viewer: object) -> None:
        """Has branches looked at regularly, until the viewer is removed."""
        self._audience.add(viewer)
        self._note_interest()
        for watcher in self._by_project.values():
            watcher.look_soon()

    def remove_viewer(self, viewer: object) -> None:
        self._audience.discard(viewer)

    def was_of_interest(self, seconds: float) -> bool:
        """True if a client watches rows, or has asked about them within so many seconds."""
        return bool(self._audience) or trio.current_time() < self._interest_at + seconds

    def _note_interest(self) -> None:
        self._interest_at = trio.current_time()
        for observer in self.on_interest:
            observer()

    async def bring_up_to_date(self, session_id: str) -> None:
        """Returns once the session's row is true to its target, or after a moment if git is slow."""
        self._note_interest()
        if watcher := self._by_session.get(session_id):
            await watcher.catch_up(session_id)

    async def bring_all_up_to_date(self) -> None:
        self._note_interest()
        async with trio.open_nursery() as nursery:
            for watcher in self._by_project.values():
                nursery.start_soon(watcher.catch_up)

    async def verify_merged(self, session: Session) -> Session:
        """Returns the session, with its work back if that was merged and the target has lost it since."""
        worktree, watcher = session.work.worktree, self._by_session.get(session.id)
        if not (watcher and worktree and worktree.status == "merged"):
            return session
        await watcher.verify_merged(session.id)
        return self._directory.sessions.get(session.id, session)

    def _on_queue_change(self, session_ids: list[str]) -> None:
        for session_id in session_ids:
            self._on_change(session_id, self._directory.sessions.get(session_id))

    def _on_change(self, session_id: str, session: Session | None) -> None:
        if session and is_watched(session):
            if session_id not in self._by_session:
                self._by_session[session_id] = self._watcher_of(session.work.project)
            place = self._queues.place_of(session.work.project, session_id)
            self._by_session[session_id].note(session, is_in_queue=place is not None)
        elif watcher := self._by_session.pop(session_id, None):
            watcher.forget(session_id)

    def _watcher_of(self, project: str) -> Watcher:
        if project not in self._by_project:
            self._by_project[project] = Watcher(self._new_comparer(project), lambda: bool(self._audience))
            self._branch.start(partial(self._run, project), project)
        return self._by_project[project]

    async def _run(self, project: str) -> None:
        await self._by_project[project].run()
        del self._by_project[project]
