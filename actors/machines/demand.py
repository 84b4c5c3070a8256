"""Tells whether there is any need of the computer that the supervisor runs on, which a cluster has lent."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio

from ...domain.session.record import Session
from ...domain.session.state import State
from ..hub import Hub
from ..repository.repositories import Repositories


class Demand:
    def __init__(self, hub: Hub, repositories: Repositories) -> None:
        self._directory = hub.directory
        self._repositories = repositories
        self._visitors = 0

    @property
    def exists(self) -> bool:
        has_sessions = any(map(_can_go_on, self._directory.active.values()))
        return bool(has_sessions or self._visitors or self._repositories.has_work)

    @contextmanager
    def visit(self) -> Iterator[None]:
        """Stands for a person who has a terminal or a program here, or is waiting to."""
        self._visitors += 1
        self._directory.changed.announce()
        try:
            yield
        finally:
            self._visitors -= 1
            self._directory.changed.announce()

    async def until_none_for(self, seconds: float) -> None:
        while True:
            await self._directory.changed.until(lambda: not self.exists)
            with trio.move_on_after(seconds) as quiet:
                await self._directory.changed.until(lambda: self.exists)
            if quiet.cancelled_caught:
                return


def _can_go_on(session: Session) -> bool:
    """False for one that waits for a person or a hub, or for another session, which counts for itself."""
    if session.has_background_work or session.work.check_asked:
        return True
    if session.run is None or session.state.settled:
        return False
    wait = session.run.wait if session.state is State.QUEUED else None
    return not (wait and wait.kind in ("session", "checkout", "budget") and wait.until is None)
