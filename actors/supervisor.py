"""The root of the nursery tree. It declares the supervisor's children, starts them and winds them down.

parts.py builds those children, and process.py runs all this as a process.
"""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Literal

import trio

from ..domain.errors import Refusal
from ..domain.session.recovery import Drain, Recover, Suspend
from .api.routing import give_kept_command
from .gateway.bridge import serve_bridge
from .gateway.clients import Clients
from .gateway.hubs import Hubs
from .hub import Foundation
from .keep_awake import keep_awake
from .kernel.supervision import RestartPolicy, open_tree
from .parts import Parts
from .power_cuts import PowerCutRecovery
from .upgrading import upgrade

log = logging.getLogger(__name__)

# Nothing can be trusted without it. The next verb starts a new supervisor, which recovers from the store.
_ESSENTIAL = RestartPolicy(delays=(0, 0.1, 1), then="give up")
# Its work waits meanwhile, and running sessions are not harmed. It starts again from what is stored.
_KEEP_TRYING = RestartPolicy(delays=(0, 1, 10), then="repeat")
# It belongs to one session or client, which hears of the crash and can try again.
_ONCE = RestartPolicy(delays=(), then="drop")

# The children in the order in which they start. They stop in the opposite order, so each can rely on those
# above it to the end. A policy applies to each task in its branch, such as one session's actor.
CHILDREN = {
    "persister": _ESSENTIAL,
    "notifier": _KEEP_TRYING,
    "workers": _ONCE,
    # A session's actor fails its own session before it crashes, so a restart does not repeat the crash.
    "sessions": _KEEP_TRYING,
    "admission": _ESSENTIAL,
    "repositories": _KEEP_TRYING,
    # It lasts while new sessions are being stored, so that their actors do too.
    "starts": _ONCE,
    "watchers": _KEEP_TRYING,
    "upstreams": _KEEP_TRYING,
    "teams": _KEEP_TRYING,
    "reviewers": _KEEP_TRYING,
    "plans": _KEEP_TRYING,
    "courier": _KEEP_TRYING,
    "budgets": _KEEP_TRYING,
    "machines": _KEEP_TRYING,
    "slurm": _ESSENTIAL,
    "keep awake": _KEEP_TRYING,
    "requests": _ONCE,
    "sockets": RestartPolicy(delays=(), then="give up"),
    "idle watch": _KEEP_TRYING,
}

Farewell = Literal["stop", "restart"]
# How long a supervisor that was started on demand stays with no client and no work.
IDLE_EXIT = 600.0
# How long a restart waits for running tools.
DRAIN_SECONDS = 30.0
# How long even a stop waits for a merge that has begun to change the files in the user's checkout. After that
# the merge is rolled back, and the next supervisor does it again.
_SWAP_SECONDS = 5.0
# How long it waits for spare worktrees to be removed. The next supervisor finishes that if need be.
_SPARE_SECONDS = 3.0


@asynccontextmanager
async def open_supervisor(foundation: Foundation, give_up: Callable[[], None]) -> AsyncIterator["Supervisor"]:
    """Yields a supervisor that is listening. `give_up` must end it as a kill would."""
    async with open_tree(CHILDREN, give_up) as branches:
        parts = Parts(foundation, branches)
        branches["persister"].start(parts.persister.run)
        branches["notifier"].start(parts.notifier.run)
        supervisor = Supervisor(parts)
        parts.sockets.open(supervisor.clients.serve, partial(serve_bridge, parts))
        yield supervisor


class Supervisor:
    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.clients = Clients(parts, Hubs(parts))
        self._farewell: Farewell = "stop"
        self._leaving = trio.Event()
        self._draining = trio.CancelScope()
        # Seconds that running tools get, if it is a Slurm job that leaves of its own accord.
        self._grace: float | None = None
        parts.leave = partial(self.leave, "stop")

    async def recover(self) -> None:
        """Reconciles the stored rows with the processes that really exist, and then lets work go on."""
        parts, branches = self.parts, self.parts.branches
        if parts.job:
            await parts.job.learn_limit()
        await upgrade(parts)
        news = await PowerCutRecovery(parts).mend()
        await parts.router.ask_active(Recover(has_queued=parts.foundation.post is not None))
        for session_id, event in news:
            with suppress(Refusal):
                await parts.router.ask(session_id, event)
        parts.repositories.recover()
        parts.watchers.start()
        parts.upstreams.start()
        parts.recovered.set()
        branches["admission"].start(partial(parts.admission.nudge_waiting, parts.router, parts.closing))
        parts.teams.resume()
        branches["reviewers"].start(parts.reviewers.dismiss_unneeded)
        parts.plans.resume()
        branches["courier"].start(parts.courier.run)
        branches["budgets"].start(parts.budgets.run)
        parts.machines.start(partial(give_kept_command, parts))
        if parts.foundation.post:
            branches["slurm"].start(self._serve_on_slurm)
        branches["keep awake"].start(
            partial(
                keep_awake,
                parts.directory,
                lambda: parts.repositories.has_work,
                parts.settings,
                parts.foundation.environment,
            )
        )

    async def _serve_on_slurm(self) -> None:
        if self.parts.clerk:
            await self.parts.clerk.run()
        elif self.parts.job:
            grace = await self.parts.job.run()
            if not self._leaving.is_set():
                self._grace = grace
        self._leaving.set()

    def leave(self, farewell: Farewell) -> None:
        """Asks the supervisor to wind down. A stop overrules a restart, and cuts its wait short."""
        if farewell == "stop":
            self._farewell = "stop"
            self._draining.cancel()
        elif not self._leaving.is_set():
            self._farewell = "restart"
        self._leaving.set()

    def leave_when_idle(self) -> None:
        self.parts.branches["idle watch"].start(self._watch_for_idleness)

    def has_unfinished_work(self) -> bool:
        has_runs = any(not session.state.settled for session in self.parts.directory.active.values())
        parts = self.parts
        return (
            has_runs
            or parts.repositories.has_work
            or parts.plans.has_work
            or parts.machines.has_unfinished_work
        )

    async def run_until_left(self) -> Farewell:
        """Waits for `leave`, and then ends every Pi in such a way that the next supervisor carries on."""
        await self._leaving.wait()
        parts = self.parts
        parts.closing.set()
        job = parts.job if self._grace is not None else None
        if job:
            await job.hand_on(is_last_chance=False)
        if grace := DRAIN_SECONDS if self._farewell == "restart" else max(self._grace or 0, 0):
            log.info("Leaving once running tools have finished")
            with self._draining, trio.move_on_after(grace):
                await parts.router.ask_active(Drain())
                await parts.directory.changed.until(self._is_drained)
        parts.sockets.close()
        await parts.router.ask_active(Suspend(is_out_of_time=job is not None))
        with trio.move_on_after(_SWAP_SECONDS):
            await parts.directory.changed.until(lambda: not parts.repositories.is_changing_a_checkout)
        with trio.move_on_after(_SPARE_SECONDS):
            await parts.repositories.spares.dismiss_all()
        with suppress(Refusal):
            await parts.persister.flush()
        if job:
            await job.hand_on(is_last_chance=True)
        log.info("Stopped")
        return self._farewell

    def _is_drained(self) -> bool:
        active = self.parts.directory.active.values()
        is_working = any(session.worker or (session.run and session.run.job) for session in active)
        return not (is_working or self.parts.repositories.is_taking_steps)

    def _is_needed(self) -> bool:
        active = self.parts.directory.active.values()
        has_open_question = any(session.conversation.dialogs and session.worker for session in active)
        keeps_a_pi = has_open_question or any(session.has_background_work for session in active)
        is_awaited = keeps_a_pi or self.parts.upstreams.awaits_ci or self.parts.machines.expects_news
        return bool(self.clients.connected) or is_awaited or self.has_unfinished_work()

    async def _watch_for_idleness(self) -> None:
        changed = self.parts.directory.changed
        while True:
            await changed.until(lambda: not self._is_needed())
            with trio.move_on_after(IDLE_EXIT) as quiet:
                await changed.until(self._is_needed)
            if quiet.cancelled_caught:
                self._leaving.set()
                return
