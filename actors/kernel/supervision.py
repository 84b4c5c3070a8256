"""Branches of the nursery tree, and what happens when a task in one crashes.

supervisor.py declares the branches. Each is a nursery with a restart policy, in which the supervisor
starts a permanent task, or an owner starts tasks on demand.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Literal

import trio
from attrs import define, frozen

log = logging.getLogger(__name__)

# A crash this many seconds ago no longer counts against a task.
_FORGIVEN_AFTER = 60.0


@frozen
class RestartPolicy:
    # Seconds to wait before restarting a task after its first recent crash, its second, and so on.
    delays: tuple[float, ...]
    # Once the delays are used up: go on with the last one, let the task end, or end the supervisor.
    then: Literal["repeat", "drop", "give up"]


@define(eq=False, slots=False)
class Branch:
    """Runs tasks under one restart policy. A crash is logged, and never reaches another task."""

    _name: str
    _policy: RestartPolicy
    nursery: trio.Nursery
    _give_up: Callable[[], None]

    def start(self, task: Callable[[], Awaitable[None]], label: str = "") -> None:
        """Runs the task until it returns. `label` tells it from the branch's others in the log."""
        # A branch that has been stopped takes no more tasks, though those above it still run.
        if not self.nursery.cancel_scope.cancel_called:
            self.nursery.start_soon(self._supervise, task, f"{self._name} {label}".strip())

    @asynccontextmanager
    async def seeing_through(self) -> AsyncIterator[None]:
        """Shields a block that waits for the branches above this one, and keeps those running until it ends.

        A shield alone would wait for ever once they were stopped. If this branch has been, the block never
        begins, and the caller waits to be cancelled.
        """
        if self.nursery.cancel_scope.cancel_called:
            await trio.sleep_forever()
        ended = trio.Event()

        async def stay() -> None:
            with trio.CancelScope(shield=True):
                await ended.wait()

        self.nursery.start_soon(stay)
        try:
            with trio.CancelScope(shield=True):
                yield
        finally:
            ended.set()

    async def _supervise(self, task: Callable[[], Awaitable[None]], name: str) -> None:
        delays, crashes = self._policy.delays, list[float]()
        while True:
            try:
                return await task()
            except Exception:
                log.exception("%s crashed", name)
            now = trio.current_time()
            crashes = [*(moment for moment in crashes if moment > now - _FORGIVEN_AFTER), now]
            if len(crashes) > len(delays) and self._policy.then != "repeat":
                if self._policy.then == "give up":
                    log.error("The supervisor can't go on without its %s", self._name)
                    self._give_up()
                return None
            await trio.sleep(delays[min(len(crashes), len(delays)) - 1])


@asynccontextmanager
async def open_tree(
    policies: Mapping[str, RestartPolicy], give_up: Callable[[], None]
) -> AsyncIterator[dict[str, Branch]]:
    """Opens a branch for each policy. On leaving they end one at a time, from the last to the first."""
    branches = {}
    async with AsyncExitStack() as stack:
        for name, policy in policies.items():
            nursery = await stack.enter_async_context(trio.open_nursery())
            stack.callback(nursery.cancel_scope.cancel)
            branches[name] = Branch(name, policy, nursery, give_up)
        yield branches
