"""Tells queued runs whether they may start. The rules themselves are in domain/scheduling/."""

from pathlib import Path

import trio

from ...domain.scheduling import admission, chains
from ...domain.session import events
from ...domain.session.record import Session
from ..live_settings import LiveSettings
from .directory import Directory
from .reservations import Reservations
from .router import Router


class Admitter:
    """A queued session's actor asks here after every message, and takes its slot in the same step."""

    def __init__(
        self, directory: Directory, reservations: Reservations, settings: LiveSettings, trees: Path
    ) -> None:
        self._directory = directory
        self._reservations = reservations
        self._settings = settings
        self._trees = trees

    def waiting_for(self, session: Session) -> str | None:
        """Returns what a queued session waits for, or None if it may run now."""
        return self._verdicts(self._directory.active | {session.id: session})[session.id]

    def release(self, step: Session) -> events.Released | str:
        """Returns the event that starts a step of a chain, or what the step still waits for."""
        known = self._directory.sessions | self._directory.active
        return chains.release(step, known, self._settings.current, self._trees)

    async def nudge_waiting(self, router: Router, closing: trio.Event) -> None:
        """Wakes each queued session whose verdict has changed, and each worker that is one too many."""
        active = self._directory.active
        while not closing.is_set():
            next_change = self._directory.standing_changed.next
            for session_id, reason in self._verdicts(active).items():
                run = active[session_id].run
                if run and (reason is None or reason != run.waiting_for):
                    router.nudge(session_id, events.Tick())
            for session_id in admission.surplus_workers(active.values()):
                router.nudge(session_id, events.Reap())
            await next_change.wait()

    def _verdicts(self, active: dict[str, Session]) -> dict[str, str | None]:
        return admission.verdicts(
            active.values(), self._directory.sessions, self._reservations.reasons(), self._settings.current
        )
