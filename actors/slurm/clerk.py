"""The supervisor of a store on Slurm while no job has it. It is on a login node, and so runs nothing.

It takes sessions from the hub and gives them back, so that neither has to wait for the queue. Runs, checks
and set-ups are held, and it submits a job for them. It leaves when that starts, or else soon after the hub.
"""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

import trio

from ...domain.errors import Code, Refusal
from ...domain.session.parts.run import Wait
from ...domain.text import last_line, one_line
from ...protocol.transport.shared_store import Byte, NodeLocks
from ...protocol.transport.slurm import Job, Slurm
from ...workspace.files import read_text
from ..hub import Hub
from ..kernel.broadcast import Broadcast
from ..machines.demand import Demand

log = logging.getLogger(__name__)
# Seconds between two questions to Slurm's controller, which all its users share. The last goes on for ever.
_PAUSES = (0.5, 1, 2, 4, 8, 15, 30)
# The key of the record that counts the jobs since one last did its work, and how many those may be.
_SUBMITTED, _MOST_JOBS = "jobs submitted", 3
# Seconds that it stays with no hub.
_ALONE = 3.0


def forget_early_ends(hub: Hub) -> None:
    """Lets clerks submit jobs again, as one has lasted or the user has asked."""
    if hub.foundation.records.pop(_SUBMITTED, None):
        hub.persister.save_record_soon(_SUBMITTED, None)
        hub.directory.announce()


class Clerk:
    def __init__(self, hub: Hub, demand: Demand, locks: NodeLocks) -> None:
        self._hub = hub
        self._demand = demand
        self._locks = locks
        self._looked = Broadcast()
        # Whether there was a demand when it last asked Slurm, and why that then had no job for it.
        self._has_seen_demand: bool | None = None
        self.refusal: Refusal | None = None
        self._links = 0
        self._turn = trio.Semaphore(1)
        self._hold("")

    async def run(self) -> None:
        """Returns when it is time to leave."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_job_queued)
            alone_since = trio.current_time()
            while not await trio.to_thread.run_sync(self._locks.is_taken, Byte.JOB):
                if self._links or not self._is_up_to_date:
                    alone_since = trio.current_time()
                elif trio.current_time() > alone_since + _ALONE:
                    break
                await trio.sleep(0.25)
            nursery.cancel_scope.cancel()

    @contextmanager
    def linked(self) -> Iterator[None]:
        self._links += 1
        try:
            yield
        finally:
            self._links -= 1

    @property
    def _is_up_to_date(self) -> bool:
        return self._has_seen_demand == self._demand.exists

    async def catch_up(self) -> None:
        """Returns once any job that is due has been asked for, and the rows say what came of that."""
        directory = self._hub.directory

        def are_rows_told() -> bool:
            waits = (
                each.run.wait for each in directory.sessions.values() if each.run and not each.state.settled
            )
            return all(each and (each.kind != "cluster" or each == directory.held) for each in waits)

        with trio.move_on_after(5):
            await self._looked.until(lambda: self._is_up_to_date)
            await directory.changed.until(are_rows_told)

    async def await_news(self, known: str) -> str:
        """Returns what a job waits for, once that is other than is known. Raises Slurm's refusal."""
        directory = self._hub.directory
        await self._looked.until(
            lambda: (
                self._is_up_to_date and (self.refusal or (directory.held and directory.held.text != known))
            )
        )
        if self.refusal:
            raise self.refusal
        return directory.held.text if directory.held else known

    async def stop_submitting(self) -> None:
        await self._turn.acquire()

    async def _keep_job_queued(self) -> None:
        looks = 0
        while True:
            is_wanted = self._demand.exists
            try:
                async with self._turn:
                    self._hold(await self._look(self._slurm(), is_wanted))
                self.refusal = None
            except Refusal as refusal:
                self.refusal = Refusal(f"The cluster gives no job. {refusal}", Code.UNREACHABLE)
                self._hold(str(refusal).rstrip("."))
            looks = looks + 1 if is_wanted == self._has_seen_demand else 0
            self._has_seen_demand = is_wanted
            self._looked.announce()
            with trio.move_on_after(_PAUSES[min(looks, len(_PAUSES) - 1)] if is_wanted else math.inf):
                await self._until_news()

    async def _until_news(self) -> None:
        records = self._hub.foundation.records
        submitted = records.get(_SUBMITTED)
        await self._hub.directory.changed.until(
            lambda: not self._is_up_to_date or records.get(_SUBMITTED) != submitted
        )

    def _slurm(self) -> Slurm:
        """A job has one environment, which is that of the newest run."""
        hub = self._hub
        waiting = ((each.run.queued_at, each.id) for each in hub.directory.active.values() if each.run)
        newest = max(waiting, default=(0, ""))[1]
        return Slurm(hub.foundation.address, hub.environments.of(newest).variables)

    async def _look(self, slurm: Slurm, is_wanted: bool) -> str:
        """Has one job queued, or none, and says how that stands."""
        hub = self._hub
        if not is_wanted:
            forget_early_ends(hub)
            await trio.to_thread.run_sync(slurm.cancel_pending)
            return ""
        if not (jobs := await _jobs_alive(slurm)):
            if (submitted := hub.foundation.records.get(_SUBMITTED, 0)) >= _MOST_JOBS:
                said = one_line(last_line(read_text(slurm.output_file)), 300).rstrip(".")
                raise Refusal(
                    f"{_MOST_JOBS} jobs in a row ended early: "
                    f"{said or f'its nodes may not see {slurm.output_file.parent}'}. "
                    "`agent-board machine connect` tries again."
                )
            await trio.to_thread.run_sync(slurm.submit)
            log.info("Submitted a job")
            hub.foundation.records[_SUBMITTED] = submitted + 1
            hub.persister.save_record_soon(_SUBMITTED, submitted + 1)
            jobs = await _jobs_alive(slurm)
        return _standing_of(jobs[0]) if jobs else ""

    def _hold(self, why: str) -> None:
        self._hub.directory.hold(Wait("cluster", f"Waiting for the cluster{why and ': '}{why}"))


async def _jobs_alive(slurm: Slurm) -> list[Job]:
    """One that has ended on a dead node stays COMPLETING for as long as that is down."""
    return [each for each in await trio.to_thread.run_sync(slurm.jobs) if each.state != "COMPLETING"]


def _standing_of(job: Job) -> str:
    if job.state == "RUNNING":
        return f"job {job.id} has yet to answer from {job.node}"
    reason = f" ({one_line(job.reason, 200)})" if job.reason != "None" else ""
    return f"job {job.id} is {job.state.lower()}{reason}"
