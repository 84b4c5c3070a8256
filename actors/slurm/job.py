"""The supervisor of a store on Slurm as a batch job. It ends when it is idle, and ahead of its time limit.

Before it ends with work in hand, it queues its own successor, so the work goes on with no hub.
"""

import errno
import logging
import math
import os
from contextlib import suppress
from dataclasses import replace

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...protocol.transport.shared_store import NodeLocks
from ...protocol.transport.slurm import Slurm, terms_of
from ..hub import Hub
from ..machines.demand import Demand
from .clerk import forget_early_ends

log = logging.getLogger(__name__)
# Running tools get a tenth of the time limit to finish, within these bounds, less the time to wind down.
_SHORTEST_MARGIN, _LONGEST_MARGIN, _TO_WIND_DOWN = 30.0, 300.0, 15.0
# Seconds between two looks at the time limit, which can be changed, and at the lock.
_LIMIT_INTERVAL, _LOCK_INTERVAL = 300.0, 10.0


class BatchJob:
    def __init__(self, hub: Hub, demand: Demand, locks: NodeLocks) -> None:
        self._hub = hub
        self._demand = demand
        self._locks = locks
        self._environment = hub.foundation.environment
        self._id = self._environment.variables["SLURM_JOB_ID"]
        self._slurm = Slurm(hub.foundation.address, self._environment.variables)
        # When its time is up, by Trio's clock, and how many seconds before that it winds down.
        self._ends_at, self._margin = math.inf, _SHORTEST_MARGIN
        # The user has stopped the machine, so no job is to follow.
        self.is_dismissed = False
        # What they were given on the login node, or in an earlier job, describes another computer.
        for session in hub.directory.sessions.values():
            hub.environments.keep(session.id, self._environment)

    def environment_with(self, variables: dict[str, str]) -> Environment:
        """Returns the environment of a session that arrives now."""
        return replace(self._environment, variables=self._environment.variables | variables)

    async def run(self) -> float:
        """Returns when it is time to leave, with the seconds that running tools may still take."""
        grace = 0.0

        async def leave_ahead_of_limit() -> None:
            nonlocal grace
            grace = await self._await_margin() - _TO_WIND_DOWN
            log.info("Job %s is near its time limit", self._id)
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(leave_ahead_of_limit)
            nursery.start_soon(self._exit_if_lock_is_lost)
            nursery.start_soon(self._note_that_it_lasts)
            terms = terms_of(self._hub.folders.root)
            await self._demand.until_none_for(terms.idle_seconds if terms else 0)
            nursery.cancel_scope.cancel()
        forget_early_ends(self._hub)
        return grace

    async def hand_on(self, *, is_last_chance: bool) -> None:
        """Sees that another job follows, if there is work for one."""
        if self.is_dismissed or not self._demand.exists:
            return
        try:
            if not any(each.is_pending for each in await trio.to_thread.run_sync(self._slurm.jobs)):
                await trio.to_thread.run_sync(self._slurm.submit)
        except Refusal as refusal:
            log.warning("No job was queued to follow this one: %s", refusal)
            if is_last_chance:
                # Some clusters allow one job at a time, or take none from a node.
                await trio.to_thread.run_sync(self._requeue)

    async def _note_that_it_lasts(self) -> None:
        await trio.sleep(_LIMIT_INTERVAL)
        forget_early_ends(self._hub)

    def _requeue(self) -> None:
        try:
            self._slurm.requeue(self._id)
        except Refusal as refusal:
            log.error("Nor could it be requeued, so the work waits for the hub: %s", refusal)

    async def learn_limit(self) -> bool:
        """Returns False if Slurm does not answer."""
        try:
            jobs = await trio.to_thread.run_sync(self._slurm.jobs, abandon_on_cancel=True)
        except Refusal as refusal:
            log.warning("The job's time limit is not known: %s", refusal)
            return False
        for job in (each for each in jobs if each.id == self._id):
            self._ends_at = trio.current_time() + job.left
            self._margin = min(max(job.limit / 10, _SHORTEST_MARGIN), _LONGEST_MARGIN)
            # A landing's set-up and check begin afresh in each job, so both must fit into one, or fail.
            self._hub.settings.longest_check = max((job.limit - self._margin) / 3, 1)
            with suppress(Refusal):
                self._hub.settings.reload()
        return True

    async def _await_margin(self) -> float:
        """Returns once only a margin is left of the job's time, with that many seconds."""
        pause = _LOCK_INTERVAL
        while trio.current_time() + pause < self._ends_at - self._margin:
            await trio.sleep(pause)
            pause = _LIMIT_INTERVAL if await self.learn_limit() else _LOCK_INTERVAL
        await trio.sleep_until(self._ends_at - self._margin)
        return self._ends_at - trio.current_time()

    async def _exit_if_lock_is_lost(self) -> None:
        while True:
            await trio.sleep(_LOCK_INTERVAL)
            try:
                await trio.to_thread.run_sync(self._locks.confirm, abandon_on_cancel=True)
            except OSError as error:
                if error.errno in (errno.EIO, errno.ESTALE):
                    # Another job may have the store by now, so nothing more may be written.
                    os._exit(os.EX_IOERR)
