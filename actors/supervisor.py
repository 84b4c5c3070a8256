"""The root of the nursery tree: start-up, signals and shutdown."""

import logging
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import closing, suppress
from functools import partial
from typing import Literal

import trio

from ..domain.environment import MARK
from ..domain.errors import Refusal
from ..domain.policy import Settings
from ..domain.session import events
from ..domain.session.record import Session
from ..persistence.environments import Environments
from ..persistence.settings import load_settings
from ..persistence.store import Store
from ..pi.registration import point_at_this_installation
from ..protocol.address import Address, Claim, this_environment
from ..protocol.starter import REBIND, RESTART
from .delegation.tools import Children
from .gateway.connections import Gateway
from .gateway.extension_calls import Calls
from .gateway.requests import Desk
from .gateway.sockets import Endpoints
from .log_file import open_log
from .notifier import Notifier
from .persister import Persister
from .roster.registry import Roster
from .services import Services
from .team.conductor import Conductor
from .team.requests import Teamwork
from .team.teams import Teams
from .workers.file_locks import FileLocks
from .workers.process_marks import set_tag
from .workers.spares import Spares
from .workers.worker import Workshop

log = logging.getLogger(__name__)

Farewell = Literal["stop", "restart"]
# How long a supervisor that was started on demand stays with no client and no work.
IDLE_EXIT = 600.0
# How long a restart waits for running tools.
DRAIN_SECONDS = 30.0
_ERRAND_RETRY = 10.0


def supervise(address: Address, *, on_demand: bool, listening: Callable[[], None] = lambda: None) -> Farewell:
    set_tag(os.getpid(), None)
    # These would kill a supervisor that is not yet listening for them.
    for number in (REBIND, RESTART):
        signal.signal(number, lambda *_: None)
    try:
        with address.claimed(foreground=not on_demand) as claim:
            # Before other files are opened: it needs a low descriptor.
            locks = FileLocks(address.root)
            settings = load_settings(address.root)
            with closing(Store.open(address.root)) as store:
                stored, warnings = store.load()
                open_log(address.log_file, echo=not on_demand)
                point_at_this_installation(this_environment(), address.root)
                supervisor = _Supervisor(address, claim, on_demand)
                farewell = trio.run(supervisor.run, locks, settings, store, stored, warnings, listening)
            claim.hint(farewell=farewell, listening=False)
            return farewell
    except OSError as error:
        raise Refusal(f"The supervisor can't start: {error}. Check AGENT_BOARD_ROOT and the disk.") from None


async def _keep_running(errand: Callable[[], Awaitable[None]]) -> None:
    """A fault in the work between sessions must not take the sessions down."""
    while True:
        try:
            await errand()
        except Exception:
            log.exception("%s crashed", errand.__qualname__)
            await trio.sleep(_ERRAND_RETRY)


class _Supervisor:
    def __init__(self, address: Address, claim: Claim, on_demand: bool) -> None:
        self._address = address
        self._claim = claim
        self._on_demand = on_demand
        self._farewell: Farewell = "stop"
        self._leaving = trio.Event()
        self._draining = trio.CancelScope()

    async def run(
        self,
        locks: FileLocks,
        settings: Settings,
        store: Store,
        stored: list[Session],
        warnings: list[str],
        listening: Callable[[], None],
    ) -> Farewell:
        environment = this_environment()
        environment.variables.pop(MARK, None)
        with trio.open_signal_receiver(
            signal.SIGTERM, signal.SIGINT, signal.SIGHUP, REBIND, RESTART
        ) as signals:
            async with trio.open_nursery() as nursery:
                endpoints = Endpoints(self._claim.runtime, nursery)
                workshop = Workshop(locks, endpoints.bridge)
                services = Services(
                    self._address,
                    settings,
                    environment,
                    endpoints,
                    Persister(store),
                    Environments(self._claim.runtime),
                    workshop,
                    Spares(workshop, nursery),
                    Notifier(nursery),
                    warnings,
                    store.load_records(),
                )
                roster = Roster(stored, services, nursery)
                children, teams = Children(roster), Teams(roster)
                conductor = Conductor(roster, teams)
                new_desk = partial(Desk, roster, Teamwork(roster, teams), conductor)
                gateway = Gateway(roster, Calls(roster, children, teams), new_desk, nursery)
                nursery.start_soon(services.persister.run)
                nursery.start_soon(roster.run)
                nursery.start_soon(self._heed, signals, endpoints)
                if self._on_demand:
                    nursery.start_soon(self._leave_when_idle, roster, gateway)
                for warning in warnings:
                    log.warning(warning)
                endpoints.open(gateway.serve_client, gateway.serve_bridge)
                log.info("Supervising %s", self._address.root)
                listening()
                await roster.recover()
                nursery.start_soon(self._record_work, roster)
                for errand in (children.run_courier, conductor.run):
                    nursery.start_soon(_keep_running, errand)
                await self._leaving.wait()
                await self._wind_down(roster)
                nursery.cancel_scope.cancel()
        return self._farewell

    async def _heed(self, signals: AsyncIterator[int], endpoints: Endpoints) -> None:
        async for number in signals:
            if number == REBIND:
                try:
                    endpoints.repair()
                except (OSError, Refusal) as error:
                    log.error("The sockets can't be made again: %s", error)
                continue
            if number != RESTART:
                self._farewell = "stop"
                self._draining.cancel()
            elif not self._leaving.is_set():
                self._farewell = "restart"
            self._leaving.set()

    async def _record_work(self, roster: Roster) -> None:
        """So that Pi can tell, with no supervisor to ask, whether one is needed."""

        def unfinished() -> bool:
            return any(not session.state.settled for session in roster.active.values())

        while True:
            self._claim.hint(unfinished=(recorded := unfinished()), listening=True)
            await roster.until(lambda: unfinished() != recorded)

    async def _leave_when_idle(self, roster: Roster, gateway: Gateway) -> None:
        def needed() -> bool:
            return bool(gateway.clients) or roster.has_work()

        while True:
            await roster.until(lambda: not needed())
            with trio.move_on_after(IDLE_EXIT) as quiet:
                await roster.until(needed)
            if quiet.cancelled_caught:
                self._leaving.set()
                return

    async def _wind_down(self, roster: Roster) -> None:
        services = roster.services
        services.closing = True
        if self._farewell == "restart":
            log.info("Restarting once running tools have finished")
            with self._draining, trio.move_on_after(DRAIN_SECONDS):
                await roster.ask_all(events.Drain())
                await roster.until(
                    lambda: not any(s.worker or (s.run and s.run.job) for s in roster.active.values())
                )
        services.endpoints.close()
        await roster.ask_all(events.Suspend())
        with suppress(Refusal):
            await services.persister.flush()
        log.info("Stopped")
