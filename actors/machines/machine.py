"""One other machine as the hub knows it, linked or not."""

import math
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any

import trio
from attrs import Factory, evolve, frozen

from ...domain.codec import strict_converter
from ...domain.machines import MachineSettings, Origin
from ...domain.rows.row import StaleView, iso
from ...protocol.links import AwaitJob
from ..kernel.broadcast import Broadcast
from ..persister import Persister
from .link import Link
from .pipes import Unreachable

PREFIX = "machine/"
_converter = strict_converter()
# Seconds that a request waits for a link which is being made, and for one to a pod which is being started.
_PATIENCE, _FOR_POD = 10.0, 300.0


@frozen
class MachineRecord:
    """What is stored of a machine. How it is reached is in config.toml."""

    # That of its store, from the first link on.
    identity: str | None = None
    version: str | None = None
    seen_at: float | None = None
    why_unconfined: str | None = None
    # Its supervisor has been ended, so no link is made until something is asked of it.
    is_stopped: bool = False
    # That was for want of work, and not by the user, so its rows are as they stand there.
    is_resting: bool = False
    # Or it was for this cause, which nothing was waiting to see put right.
    failure: str | None = None
    # On Kubernetes, it may have been scaled up since it was last scaled down.
    has_pod: bool = False
    # By each replica's path there: what it stands for, and the folders in it that sessions have run in.
    origins: dict[str, Origin] = Factory(dict)
    subfolders: dict[str, tuple[str, ...]] = Factory(dict)
    # Its lease, and the total of its ledger as far as ours has that.
    ceiling: float | None = None
    total: float = 0.0

    @property
    def lease(self) -> float:
        return max(round((self.ceiling or 0) - self.total, 9), 0.0)


def record_from(stored: Any) -> MachineRecord:
    return _converter.structure(stored or {}, MachineRecord)


class Machine:
    def __init__(self, name: str, stored: Any, persister: Persister, changed: Broadcast) -> None:
        self.name = name
        self.record = record_from(stored)
        self.settings: MachineSettings | None = None
        # It has settings that config.toml will get once it has been reached.
        self.is_being_added = False
        self.link: Link | None = None
        self.why_away = "connecting"
        # What its rows last said of it.
        self.shown_as = self.away
        # How many attempts at a link have ended in none, and whether one is under way.
        self.failures = 0
        self.is_trying = False
        self.wanted = trio.Event()
        # When something was last asked of it, by Trio's clock.
        self.asked_at = -math.inf
        # Cancelling it ends the link, or the attempt at one.
        self.attempt = trio.CancelScope()
        self._persister = persister
        self._changed = changed

    def note(self, **fields: Any) -> None:
        """Changes its record, which is stored within a moment."""
        self.record = evolve(self.record, **fields)
        self._persister.save_record_soon(PREFIX + self.name, self.stored)

    @property
    def stored(self) -> Any:
        return _converter.unstructure(self.record)

    async def store(self, **fields: Any) -> None:
        self.note(**fields)
        await self._persister.flush()

    @property
    def away(self) -> StaleView | None:
        seen_at = self.record.seen_at
        return (
            None
            if self.link or self.record.is_resting
            else StaleView(iso(seen_at) if seen_at else None, self.why_away)
        )

    def project_of(self, path: str) -> str:
        """Returns the user's own checkout for a repository there, if that is a replica."""
        return self.record.origins[path].project if path in self.record.origins else path

    def want(self) -> None:
        """Has a link made now, if there is none."""
        if self.record.is_stopped:
            self.note(is_stopped=False, is_resting=False, failure=None)
        self.wanted.set()

    async def reach(self, *, in_passing: bool = False, patience: float | None = None) -> Link:
        """Returns the link, or raises `Unreachable`. In passing, it waits only for the first attempt."""
        if not in_passing:
            self.asked_at = trio.current_time()
        if self.link is None and (not in_passing or (self.is_trying and not self.failures)):
            failures, is_pod = self.failures, self.settings and self.settings.kubernetes
            if not in_passing:
                self.want()
            with trio.move_on_after(patience or (_FOR_POD if is_pod and not in_passing else _PATIENCE)):
                await self._changed.until(lambda: self.link or self.failures != failures)
        if self.link is None:
            raise Unreachable(self.name, self.why_away)
        return self.link

    async def reach_for_program(self, report: Callable[[str], Awaitable[None]]) -> Link:
        """Returns a link to a supervisor that can run one. On Slurm that waits for a job, and says why."""
        while (link := await self.reach()).greeting["is_clerk"]:
            with suppress(Unreachable), closing(link.open_line()) as line:
                reason = ""
                while reason := await line.ask(AwaitJob(reason)):
                    await report(reason)
            await self.after(link)
        return link

    async def after(self, link: Link) -> None:
        """Returns once a link that has broken is known to be over."""
        await self._changed.until(lambda: self.link is not link)
