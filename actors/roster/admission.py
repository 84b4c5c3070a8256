"""Tells queued runs whether they may start. The rules themselves are in domain/scheduling/."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress

import trio

from ...domain.errors import Refusal
from ...domain.scheduling import admission, chains
from ...domain.scheduling.provider_limits import RouteFinder
from ...domain.session.chain_step import Released
from ...domain.session.parts.run import Wait
from ...domain.session.provider_waits import Admission, ClockSetBack
from ...domain.session.record import Session
from ...domain.session.recovery import Reap
from ...domain.session.watchdog import Tick
from ..kernel.timer import LONGEST_SLEEP, Timer
from ..live_settings import LiveSettings
from ..worktree_folders import WorktreeFolders
from . import memory
from .check_slots import CheckSlots
from .directory import Directory
from .leases import Leases
from .provider_watch import ProviderWatch
from .reservations import Reservations
from .router import Router

# Seconds between two readings of config.toml while runs wait for the budget.
_SETTINGS_INTERVAL = 5.0


class Admitter:
    """A queued session's actor asks here after every message, and takes its slot in the same step."""

    def __init__(
        self,
        directory: Directory,
        reservations: Reservations,
        settings: LiveSettings,
        leases: Leases,
        trees: WorktreeFolders,
        checks: CheckSlots,
    ) -> None:
        self._directory = directory
        self._reservations = reservations
        self._settings = settings
        self._leases = leases
        self._trees = trees
        self._checks = checks
        self.providers = ProviderWatch(directory)
        # Why each machine is away that is, by its name.
        self.machines_away: dict[str, str] = {}

    def verdict(self, session: Session) -> Admission:
        """Returns whether a queued session may run now, or what it waits for."""
        return self._verdicts(self._directory.active | {session.id: session}, time.time(), self._memory())[
            session.id
        ]

    def verdicts_with(self, newcomers: Iterable[Session]) -> dict[str, Admission]:
        """Returns the verdicts that all queued sessions would get if these were among them."""
        return self._verdicts(
            self._directory.active | {each.id: each for each in newcomers}, time.time(), self._memory()
        )

    def release(self, step: Session) -> Released | Wait:
        """Returns the event that starts a step of a chain, or what the step still waits for."""
        known = self._directory.sessions | self._directory.active
        return chains.release(step, known, self._settings.current, self._trees.current)

    async def nudge_waiting(self, router: Router, closing: trio.Event) -> None:
        """Wakes each queued session whose verdict has changed, and each worker that is one too many."""
        active, settings = self._directory.active, self._settings.current
        timer = Timer()
        while not closing.is_set():
            next_change = self._directory.standing_changed.next
            if seconds := timer.clock_set_back_by():
                self.providers.clock_set_back(seconds)
                for session_id in list(active):
                    await router.tell(session_id, ClockSetBack(seconds))
            now = time.time()
            room = self._memory()
            verdicts = self._verdicts(active, now, room)
            # A waiting run works out from the settings when it must give up.
            are_settings_new, settings = settings is not self._settings.current, self._settings.current
            for session_id, verdict in verdicts.items():
                if are_settings_new or _is_news(verdict, active[session_id]):
                    router.nudge(session_id, Tick())
            for session_id in admission.surplus_workers(active.values(), room):
                router.nudge(session_id, Reap())
            waits_for_budget = any(each.wait and each.wait.kind == "budget" for each in verdicts.values())
            next_try = _next_try(verdicts.values(), now)
            due = timer.towards(min(next_try, now + LONGEST_SLEEP) if waits_for_budget else next_try)
            if verdicts and room.is_short:
                due = min(due, timer.awake + memory.LOOK_INTERVAL)
            with timer.until(due):
                await (self._watch_settings_until(next_change) if waits_for_budget else next_change.wait())
            # Runs are waiting for a provider, and someone may have added a fallback for them.
            if not next_change.is_set():
                self._read_settings()

    async def _watch_settings_until(self, change: trio.Event) -> None:
        """Reads config.toml every few seconds, so that whoever raises the budget can simply walk away."""
        while not change.is_set():
            with trio.move_on_after(_SETTINGS_INTERVAL):
                await change.wait()
            self._read_settings()

    def _read_settings(self) -> None:
        with suppress(Refusal):
            self._settings.reload()

    def _verdicts(
        self, active: dict[str, Session], now: float, room: admission.MachineLoad
    ) -> dict[str, Admission]:
        settings, sessions = self._settings.current, self._directory.sessions
        routes = RouteFinder(active.values(), self.providers.current, settings.fallback_models, now)
        by_origin: dict[bool, Wait | None] = {}

        def out_of_budget(session: Session) -> Wait | None:
            if (origin := session.work.is_in_replica) not in by_origin:
                by_origin[origin] = self._leases.wait_of(session, settings.daily_budget, now)
            return by_origin[origin]

        return admission.verdicts(
            active.values(),
            sessions,
            self._reservations.waits(),
            settings,
            routes,
            out_of_budget,
            room,
            self.machines_away,
        )

    def _memory(self) -> admission.MachineLoad:
        return admission.MachineLoad(memory.is_short(), self._checks.running, self._directory.held)


def _is_news(verdict: Admission, session: Session) -> bool:
    run = session.run
    assert run
    if verdict.wait is None or verdict.wait != run.wait:
        return True
    return verdict.route is not None and verdict.route.limits != run.provider.limits


def _next_try(verdicts: Iterable[Admission], now: float) -> float:
    limits = (limit for verdict in verdicts if verdict.route for limit in verdict.route.limits)
    return min((limit.retry_at for limit in limits if limit.retry_at > now), default=math.inf)
