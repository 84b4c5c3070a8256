"""Brings each machine's spending into the hub's ledger, and leases it a share of the daily budget.

A larger lease is stored before the machine is told, and a smaller one only after, so the hub never counts on
money that a machine may spend.
"""

import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

import trio
from attrs import evolve

from ...domain import spending
from ...domain.codec import strict_converter
from ...domain.errors import Refusal
from ...domain.policy import FOR_MACHINES, Settings
from ...domain.spending import Expense, Spender
from ...protocol.links import Account
from ..hub import Hub
from ..kernel.locks import KeyedLock
from .link import Link
from .links import Links
from .machine import Machine
from .pipes import Unreachable

log = logging.getLogger(__name__)
_converter = strict_converter()
# Seconds between two exchanges at least, and at most while a machine has work: old spending leaves the day.
_PAUSE, _LONGEST_PAUSE = 0.25, 60.0


class Accounts:
    def __init__(self, hub: Hub, links: Links) -> None:
        self._hub = hub
        self._links = links
        self._turns = KeyedLock()
        # What was last sent over each link.
        self._told: WeakKeyDictionary[Link, Account] = WeakKeyDictionary()
        hub.leases.granted |= {name: machine.record.lease for name, machine in links.by_name.items()}
        hub.ledger.observers.append(links.changed.announce)
        links.while_linked.append(self._keep_up)

    async def catch_up(self, machines: Iterable[Machine]) -> None:
        """Returns once the linked ones have their leases and their spending is known, or in a moment."""

        async def settle(machine: Machine, link: Link) -> None:
            with suppress(Refusal):
                await self._settle(machine, link)

        done = []
        for machine in machines:
            if machine.link and self._is_due(machine, machine.link):
                done.append(event := trio.Event())
                self._hub.branches["requests"].start(
                    partial(_then_set, partial(settle, machine, machine.link), event)
                )
        with trio.move_on_after(1):
            for event in done:
                await event.wait()

    async def _keep_up(self, machine: Machine, link: Link) -> None:
        while True:
            is_leased = self._hub.settings.current.daily_budget is not None
            with trio.move_on_after(_LONGEST_PAUSE if is_leased else math.inf):
                await self._links.changed.until(lambda: self._is_due(machine, link))
            try:
                await self._settle(machine, link)
            except Unreachable:
                raise
            except Refusal as refusal:
                log.warning("The spending on %s can't be booked: %s", machine.name, refusal)
                await trio.sleep(_LONGEST_PAUSE)
            await trio.sleep(_PAUSE)

    def _is_due(self, machine: Machine, link: Link) -> bool:
        return machine.name in self._links.have_spent or self._told.get(link) != self._request_for(machine)

    def _request_for(self, machine: Machine) -> Account:
        settings, defaults = self._hub.settings.current, Settings()
        chosen = {
            name: getattr(settings, name)
            for name in FOR_MACHINES
            if getattr(settings, name) != getattr(defaults, name)
        }
        if machine.settings and machine.settings.max_running:
            chosen["max_running"] = machine.settings.max_running
        budget = settings.daily_budget
        return Account(
            None if budget is None else round(machine.record.total + self._share_of(machine, budget), 6),
            chosen,
        )

    def _share_of(self, machine: Machine, budget: float) -> float:
        unsettled, machines = self._links.rows.unsettled, self._links.by_name.values()
        if not unsettled[machine.name]:
            return 0.0
        linked = [each for each in machines if each.link]
        return spending.share_of(
            budget,
            self._hub.ledger.last_day(time.time()),
            held_away=sum(each.record.lease for each in machines if not each.link),
            held_by_others=sum(each.record.lease for each in linked if each is not machine),
            at_work=sum(bool(unsettled[each.name]) for each in linked) or 1,
        )

    async def _settle(self, machine: Machine, link: Link) -> None:
        async with self._turns[machine.name]:
            if not self._is_due(machine, link):
                return
            request = self._request_for(machine)
            if (request.ceiling or 0) > (machine.record.ceiling or 0):
                self._note(machine, ceiling=request.ceiling)
                await self._hub.persister.flush()
            self._links.have_spent.discard(machine.name)
            account = await link.ask(request)
            spenders = [_converter.structure(each, Spender) for each in account["spenders"]]
            if spenders or account["expenses"]:
                await self._hub.ledger.take_in(
                    [evolve(each, project=machine.project_of(each.project)) for each in spenders],
                    [_converter.structure(each, Expense) for each in account["expenses"]],
                )
            self._told[link] = request
            self._note(machine, ceiling=request.ceiling, total=account["total"])

    def _note(self, machine: Machine, **fields: float | None) -> None:
        if self._links.by_name.get(machine.name) is machine:
            machine.note(**fields)
            if self._hub.leases.granted.get(machine.name) != machine.record.lease:
                self._hub.leases.granted[machine.name] = machine.record.lease
                self._hub.directory.announce()


async def _then_set(task: Callable[[], Awaitable[None]], done: trio.Event) -> None:
    try:
        await task()
    finally:
        done.set()
