"""Keeps a link to each machine in the settings, and makes it again whenever it breaks."""

import logging
import math
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import cast

import trio

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.machines import MachineSettings
from ...domain.text import one_line
from ...protocol.links import LINK, LinkGreeting, SlurmJson
from ...protocol.request import Json
from ...protocol.transport.channels import Channels
from ...protocol.watching import RowsFrame, Watch
from ..hub import IDENTITY, Hub
from ..kernel.broadcast import Broadcast
from ..notifier import Notifier
from .kubernetes import StatefulSet
from .link import Link
from .machine import PREFIX, Machine, MachineRecord, record_from
from .pipes import Pipe, Unreachable, open_pipe, shell_of
from .remote_rows import RemoteRows

log = logging.getLogger(__name__)
# Seconds before each further attempt. The last goes on for ever.
_BACK_OFF = (0.2, 1, 2, 5, 10, 20, 30)
_FORGOTTEN = "forgotten machine/"


class Links:
    def __init__(self, hub: Hub, notifier: Notifier) -> None:
        self._hub = hub
        # Announces a change to any link or remote row, and whatever else may let the machines' work go on.
        self.changed = Broadcast()
        self.rows = RemoteRows(hub, notifier, self.changed)
        records = hub.foundation.records
        # It tells this store from every other, for as long as it exists.
        self.identity: str = records.get(IDENTITY) or os.urandom(8).hex()
        stored = {key.removeprefix(PREFIX): value for key, value in records.items() if key.startswith(PREFIX)}
        self.by_name = {
            name: Machine(name, each, hub.persister, self.changed) for name, each in stored.items()
        }
        # Each runs for as long as a link lasts, from when its machine's rows are up to date.
        self.while_linked: list[Callable[[Machine, Link], Awaitable[None]]] = []
        # Each is told of an attempt at a link that has failed, and why.
        self.on_failure: list[Callable[[Machine, str], None]] = []
        # The machines that have spent something since they were last asked what.
        self.have_spent: set[str] = set()
        # Returns the keys of the moves that are not over. A machine may forget all others.
        self.open_moves: Callable[[], list[str]] = list
        self._kept: set[Machine] = set()
        self.rows.load(self.by_name)

    async def follow_settings(self) -> None:
        """Passes on what changes on this machine, and has the links follow config.toml."""
        while True:
            change = self._hub.directory.standing_changed.next
            self.take_settings()
            self.changed.announce()
            await change.wait()

    def take_settings(self) -> None:
        wanted = {each.name: each for each in self._hub.settings.current.machines}
        for name in (*wanted, *self.by_name):
            machine = self.by_name.get(name) or self.new_machine(name)
            if machine.settings != wanted.get(name) and not machine.is_being_added:
                machine.settings = wanted.get(name)
                machine.attempt.cancel()
                machine.wanted.set()
            self.keep_linked(machine)

    def new_machine(self, name: str) -> Machine:
        machine = self.by_name[name] = Machine(name, None, self._hub.persister, self.changed)
        return machine

    def keep_linked(self, machine: Machine) -> None:
        if machine not in self._kept:
            self._kept.add(machine)
            machine.is_trying = not machine.record.is_stopped
            self._hub.branches["machines"].start(partial(self._keep_linked, machine), machine.name)

    def find(self, name: str) -> Machine:
        if name not in self.by_name:
            known = f"Choose from {', '.join(self.by_name)}" if self.by_name else "There is none yet"
            raise Refusal(
                f"No machine is called “{one_line(name, 40)}”. {known}; `agent-board machine add` adds one.",
                Code.NOT_FOUND,
            )
        return self.by_name[name]

    async def store_identity(self) -> None:
        if IDENTITY not in self._hub.foundation.records:
            await self._hub.persister.save_records({IDENTITY: self.identity})
            self._hub.foundation.records[IDENTITY] = self.identity

    async def forget(self, machine: Machine) -> None:
        """Ends its link, and forgets it with its rows."""
        self.by_name.pop(machine.name, None)
        machine.attempt.cancel()
        machine.wanted.set()
        await self.changed.until(lambda: machine not in self._kept)
        machine.why_away = "it was removed"
        for remote in self.rows.on(machine):
            self.rows.forget_unless_expected(machine, remote.row.id)
        for known in (
            self._hub.admission.machines_away,
            self._hub.leases.granted,
            self._hub.protector.why_unconfined,
        ):
            known.pop(machine.name, None)
        self._hub.environments.forget(environment_key(machine.name))
        self._hub.directory.announce()
        # With this its sessions can land again, if it is ever added again under whatever name.
        kept = {_FORGOTTEN + identity: machine.stored} if (identity := machine.record.identity) else {}
        await self._hub.persister.save_records({PREFIX + machine.name: None, **kept})
        self._hub.foundation.records.update(kept)

    def environment_of(self, machine: Machine) -> Environment:
        """Returns the environment of its command, which the variables that cross are taken from too."""
        return self._hub.environments.of(environment_key(machine.name))

    async def _keep_linked(self, machine: Machine) -> None:
        tries = 0
        while self.by_name.get(machine.name) is machine:
            machine.wanted, machine.attempt, began = trio.Event(), trio.CancelScope(), trio.current_time()
            reason = None
            if machine.settings and not machine.record.is_stopped:
                machine.is_trying = True
                self._show(machine)
                with machine.attempt:
                    reason = await self._link(machine, machine.settings)
                for observer in self.on_failure if reason and not machine.record.is_stopped else ():
                    observer(machine, reason or "")
            is_wanted = machine.settings is not None and not machine.record.is_stopped
            if not is_wanted:
                reason = _why_not_linked(machine)
            machine.failures += reason is not None
            machine.is_trying = False
            self._show(machine, reason or "connecting")
            is_settled = not is_wanted and await self._give_pod_back(machine)
            tries = 0 if trio.current_time() - began > _BACK_OFF[-1] else tries
            with trio.move_on_after(
                _BACK_OFF[min(tries, len(_BACK_OFF) - 1)] if not is_settled else math.inf
            ):
                await machine.wanted.wait()
            tries += 1
        self._kept.discard(machine)
        self.changed.announce()

    def stateful_set_of(self, machine: Machine) -> StatefulSet | None:
        if not (machine.settings and machine.settings.kubernetes):
            return None
        runtime = self._hub.foundation.runtime
        return StatefulSet(machine.settings, self.identity, self.environment_of(machine), runtime)

    async def _give_pod_back(self, machine: Machine) -> bool:
        """Returns False if that has to be tried again."""
        if machine.record.has_pod and (stateful_set := self.stateful_set_of(machine)):
            # Or the next hub would start it again.
            with suppress(Refusal):
                await machine.store()
            try:
                await stateful_set.stop()
            except Unreachable as away:
                self._show(machine, f"its pod could not be given back: {away.reason}")
                return False
            machine.note(has_pod=False)
            self._show(machine)
        return True

    async def _link(self, machine: Machine, settings: MachineSettings) -> str | None:
        """Makes a link, and returns why it is over, unless the next is expected at once."""
        environment = self.environment_of(machine)
        hello = {
            "type": "link",
            "link": LINK,
            "hub": self.identity,
            "store": machine.record.identity,
            "variables": settings.variables_from(environment.variables),
            "moves": self.open_moves(),
            "slurm": None if settings.slurm is None else _slurm_json(settings, self.identity),
            "is_pod": settings.kubernetes is not None,
        }
        try:
            await self.store_identity()
            shell = shell_of(settings, self._hub.foundation.runtime)
            if stateful_set := self.stateful_set_of(machine):
                await machine.store(has_pod=True)
                await stateful_set.start(partial(self._show, machine))
                shell = stateful_set.shell
            async with open_pipe(machine.name, shell, environment) as pipe:
                greeting = await pipe.greet(
                    hello, partial(self._show, machine, "installing agent-board there")
                )
                await self._recognise(machine, greeting)
                is_silent = await self._converse(machine, pipe, greeting)
                if settings.slurm is not None and not is_silent:
                    # A clerk and a job take turns. If anything else is wrong, the next attempt will say.
                    await trio.sleep(_BACK_OFF[0])
                    machine.wanted.set()
                    return None
                return "it has fallen silent" if is_silent else pipe.last_words()
        except Refusal as refusal:
            return refusal.reason if isinstance(refusal, Unreachable) else str(refusal).rstrip(".")

    async def _recognise(self, machine: Machine, greeting: LinkGreeting) -> None:
        """Refuses a store whose rows would pass for another's, or whose lack of rows for their purge."""
        name, identity = machine.name, greeting["identity"]
        others = {each.record.identity: each.name for each in self.by_name.values() if each is not machine}
        if twin := "this machine" if identity == self.identity else others.get(identity):
            raise Unreachable(name, f"it leads to the same store as {twin}")
        if machine.record.identity not in (None, identity):
            if self.rows.on(machine):
                raise Unreachable(
                    name,
                    "its store is not the one that had its sessions. Restore that, "
                    "or rescue them with `fork`, "
                    f"and then `agent-board machine rm --force {name}`",
                )
            machine.record = MachineRecord(has_pod=machine.record.has_pod)
        if machine.record.identity is None:
            earlier = record_from(self._hub.foundation.records.get(_FORGOTTEN + identity))
            machine.note(origins=earlier.origins, subfolders=earlier.subfolders)
        await machine.store(
            identity=identity, version=greeting["version"], why_unconfined=greeting["why_unconfined"]
        )

    async def _converse(self, machine: Machine, pipe: Pipe, greeting: LinkGreeting) -> bool:
        """Returns True if the link fell silent."""
        channels, unconfirmed = Channels(pipe.stream), {each.row.id for each in self.rows.on(machine)}
        is_complete = trio.Event()

        def on_push(frame: Json) -> None:
            if "today" in frame:
                self.have_spent.add(machine.name)
                self.changed.announce()
            elif "rows" in frame:
                unconfirmed.difference_update(row["id"] for row in frame["rows"])
                self.rows.take(machine, cast(RowsFrame, frame))
                machine.note(seen_at=time.time())
                if frame["complete"]:
                    is_complete.set()

        async def serve(link: Link) -> None:
            with suppress(Unreachable):
                await link.ask(Watch(archived=True, today=True))
                await is_complete.wait()
                for session_id in unconfirmed:
                    self.rows.forget_unless_expected(machine, session_id)
                machine.link = link
                self._show(machine)
                log.info("Linked to %s", machine.name)
                for task in self.while_linked:
                    nursery.start_soon(_until_unreachable, partial(task, machine, link))

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(serve, Link(machine.name, channels, greeting, nursery, on_push))
                is_silent = await channels.run(pipe.unread)
                nursery.cancel_scope.cancel()
            return is_silent
        finally:
            if machine.link:
                machine.link, machine.why_away = None, "the link broke"
                machine.note(seen_at=channels.heard_at)
                log.info("The link to %s has ended", machine.name)

    def _show(self, machine: Machine, reason: str | None = None) -> None:
        hub = self._hub
        machine.why_away = reason or machine.why_away
        hub.protector.why_unconfined[machine.name] = machine.record.why_unconfined
        earlier = hub.admission.machines_away.get(machine.name)
        if machine.link:
            hub.admission.machines_away.pop(machine.name, None)
        else:
            hub.admission.machines_away[machine.name] = machine.why_away
        if machine.shown_as != machine.away or earlier != hub.admission.machines_away.get(machine.name):
            machine.shown_as = machine.away
            for remote in self.rows.on(machine):
                self.rows.show(remote.row.id, is_silent=True)
            hub.directory.announce()
        self.changed.announce()


def _slurm_json(settings: MachineSettings, hub: str) -> SlurmJson:
    store = f"{settings.folder}/{settings.name}-{hub[:6]}"
    return {"store": store, "options": settings.slurm or "", "idle_seconds": settings.kept_idle_for}


def _why_not_linked(machine: Machine) -> str:
    if machine.settings is None:
        return "it is not in config.toml"
    if machine.record.is_resting:
        return "it has no pod while it is idle"
    return machine.record.failure or "it was stopped"


def environment_key(name: str) -> str:
    return f"machine-{name}"


async def _until_unreachable(task: Callable[[], Awaitable[None]]) -> None:
    with suppress(Unreachable):
        await task()
