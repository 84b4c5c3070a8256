"""Tells queued runs whether they may start. The rules themselves are in domain/scheduling/."""

import math
import time
from collections.abc import Iterable
from pathlib import Path

import trio

from ...domain.scheduling import admission, chains
from ...domain.scheduling.provider_limits import RouteFinder
from ...domain.session import events
from ...domain.session.record import Session
from ..live_settings import LiveSettings
from .directory import Directory
from .provider_watch import ProviderWatch
from .reservations import Reservations
from .router import Router

# Trio's clock stands still while the machine sleeps, so a wait for a time of day is taken in such pieces.
_LONGEST_SLEEP = 60.0


class Admitter:
    """A queued session's actor asks here after every message, and takes its slot in the same step."""

    def __init__(
        self, directory: Directory, reservations: Reservations, settings: LiveSettings, trees: Path
    ) -> None:
        self._directory = directory
        self._reservations = reservations
        self._settings = settings
        self._trees = trees
        self.providers = ProviderWatch(directory)

    def verdict(self, session: Session) -> events.Admission:
        """Returns whether a queued session may run now, or what it waits for."""
        return self._verdicts(self._directory.active | {session.id: session}, time.time())[session.id]

    def release(self, step: Session) -> events.Released | str:
        """Returns the event that starts a step of a chain, or what the step still waits for."""
        known = self._directory.sessions | self._directory.active
        return chains.release(step, known, self._settings.current, self._trees)

    async def nudge_waiting(self, router: Router, closing: trio.Event) -> None:
        """Wakes each queued session whose verdict has changed, and each worker that is one too many."""
        active = self._directory.active
        while not closing.is_set():
            next_change = self._directory.standing_changed.next
            now = time.time()
            verdicts = self._verdicts(active, now)
            for session_id, verdict in verdicts.items():
                if _is_news(verdict, active[session_id]):
                    router.nudge(session_id, events.Tick())
            for session_id in admission.surplus_workers(active.values()):
                router.nudge(session_id, events.Reap())
            with trio.move_on_after(_seconds_to_next_try(verdicts.values(), now)):
                await next_change.wait()

    def _verdicts(self, active: dict[str, Session], now: float) -> dict[str, events.Admission]:
        settings, sessions = self._settings.current, self._directory.sessions
        routes = RouteFinder(active.values(), self.providers.current, settings.fallback_models, now)
        return admission.verdicts(active.values(), sessions, self._reservations.reasons(), settings, routes)


def _is_news(verdict: events.Admission, session: Session) -> bool:
    run = session.run
    assert run
    if verdict.waiting_for is None or verdict.waiting_for != run.waiting_for:
        return True
    return verdict.route is not None and verdict.route.limits != run.provider.limits


def _seconds_to_next_try(verdicts: Iterable[events.Admission], now: float) -> float:
    limits = (limit for verdict in verdicts if verdict.route for limit in verdict.route.limits)
    waits = [limit.retry_at - now for limit in limits if limit.retry_at > now]
    return min(*waits, _LONGEST_SLEEP) if waits else math.inf
