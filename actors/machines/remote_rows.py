"""The rows of the sessions that are on other machines, as those last sent them.

They are stored, so that the board has them while a machine is away. A row is taken only from the machine
that owns it, and only the steps of a move change who that is.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import get_args

import cattrs
from attrs import define, evolve

from ...domain.codec import strict_converter
from ...domain.machines import Origin
from ...domain.rows.groups import NewLimitDetector, is_news
from ...domain.rows.on_machines import Kept, KeptCommand, as_shown
from ...domain.rows.row import Row
from ...domain.text import one_line
from ...protocol.request import tag
from ...protocol.watching import RowsFrame
from ...protocol.wire import row_from, to_json
from ..hub import Hub
from ..kernel.broadcast import Broadcast
from ..notifier import Notifier
from .machine import Machine

_ROW, _KEPT = "remote row/", "kept/"
_converter = strict_converter()
_KEPT_KINDS = {tag(kind): kind for kind in get_args(KeptCommand)}


@define(eq=False)
class RemoteRow:
    machine: Machine
    # With the paths that it has there.
    row: Row
    # The `stamp` that it had when it was last copied.
    copied: str = ""

    @property
    def stamp(self) -> str:
        return f"{self.row.state} {self.row.updated_at} {self.row.usage.turns}"

    @property
    def origin(self) -> Origin | None:
        """None for a session that was started on the machine itself, in a repository of its own."""
        return self.machine.record.origins.get(self.row.project)


class RemoteRows:
    def __init__(self, hub: Hub, notifier: Notifier, changed: Broadcast) -> None:
        self._hub = hub
        self._notifier = notifier
        self._changed = changed
        self._limit_news = NewLimitDetector()
        self.by_id: dict[str, RemoteRow] = {}
        # The commands that wait for each session, the oldest first.
        self.kept: dict[str, list[Kept]] = {}
        # The sessions that are on their way to the machine which their row names, and which it may lack.
        self.expected: set[str] = set()
        # Those that the hub is just taking over.
        self.on_way_home: set[str] = set()
        # By the machine's name: the rows that are queued or at work, and those that a copy is due of.
        self.unsettled: dict[str, set[str]] = defaultdict(set)
        self.uncopied: dict[str, set[str]] = defaultdict(set)
        # Each is told of a session that was purged there, or has been forgotten with its machine.
        self.on_gone: list[Callable[[str, RemoteRow], None]] = []
        self.on_change: list[Callable[[RemoteRow], None]] = []
        self.on_run_ended: list[Callable[[RemoteRow], None]] = []

    def load(self, machines: Mapping[str, Machine]) -> None:
        records = self._hub.foundation.records
        for key in [key for key in records if key.startswith((_ROW, _KEPT))]:
            stored = records.pop(key)
            if key.startswith(_KEPT):
                self.kept[key.removeprefix(_KEPT)] = [
                    Kept(_converter.structure(each["command"], _KEPT_KINDS[each["type"]]), each["refusal"])
                    for each in stored
                ]
            elif stored["machine"] in machines and stored["row"]["id"] not in self._hub.directory.sessions:
                # One that an earlier release stored may lack a field. Its machine sends it again.
                with suppress(cattrs.BaseValidationError):
                    remote = RemoteRow(machines[stored["machine"]], row_from(stored["row"]), stored["copied"])
                    self.by_id[remote.row.id] = remote
        for session_id in self.by_id:
            self.show(session_id, is_silent=True)

    def on(self, machine: Machine) -> list[RemoteRow]:
        return [each for each in self.by_id.values() if each.machine is machine]

    def take(self, machine: Machine, frame: RowsFrame) -> None:
        """Takes in the rows that a machine has pushed."""
        for body in frame["rows"]:
            known = self.by_id.get(body["id"])
            if body["id"] in self._hub.directory.sessions or (known and known.machine is not machine):
                continue
            if body["machine"]:
                # It is a hub itself, and has sent that session on.
                self.forget_unless_expected(machine, body["id"])
            elif (row := row_from(body)) != (known and known.row):
                self.by_id[row.id] = RemoteRow(machine, row, known.copied if known else "")
                self.store_soon(row.id)
                self.show(row.id)
                for observer in self.on_run_ended if known and known.row.mid_run and not row.mid_run else ():
                    observer(self.by_id[row.id])
        for session_id in frame["removed"]:
            self.forget_unless_expected(machine, session_id)
        self._changed.announce()
        self._hub.directory.changed.announce()

    def forget_unless_expected(self, machine: Machine, session_id: str) -> None:
        remote = self.by_id.get(session_id)
        if remote and remote.machine is machine and session_id not in self.expected:
            self.drop(session_id)
            if texts := [each.text for each in self.kept.pop(session_id, ()) if each.text]:
                lost = one_line(" | ".join(texts), 2000)
                self._hub.foundation.warnings.append(
                    f"{session_id} is gone from {machine.name}, and never got: {lost}"
                )
            self._hub.persister.save_record_soon(_KEPT + session_id, None)
            self._hub.feed.remove(session_id)
            for observer in self.on_gone:
                observer(session_id, remote)

    def expect(self, machine: Machine, row: Row) -> None:
        """Shows a session that has left this board, until its new machine sends its row."""
        self.expected.add(row.id)
        self.by_id.setdefault(row.id, RemoteRow(machine, evolve(row, machine=None)))
        self.show(row.id, is_silent=True)

    def drop(self, session_id: str) -> None:
        """Forgets that a session is elsewhere. Its row stays in the feed."""
        self.expected.discard(session_id)
        if remote := self.by_id.pop(session_id, None):
            self.unsettled[remote.machine.name].discard(session_id)
            self.uncopied[remote.machine.name].discard(session_id)
            self._limit_news.is_news(session_id, None)
            self._hub.persister.save_record_soon(_ROW + session_id, None)

    def store_soon(self, session_id: str) -> None:
        remote = self.by_id[session_id]
        record = {"machine": remote.machine.name, "row": to_json(remote.row), "copied": remote.copied}
        self._hub.persister.save_record_soon(_ROW + session_id, record)

    async def store_kept(self, session_id: str) -> None:
        record = [
            {"type": tag(type(each.command)), "command": to_json(each.command), "refusal": each.refusal}
            for each in self.kept.get(session_id, ())
        ]
        await self._hub.persister.save_records({_KEPT + session_id: record or None})

    def remark_on(self, session_id: str, text: str) -> None:
        """Adds a note to a row, which lasts until its machine next sends that."""
        if (remote := self.by_id.get(session_id)) and text not in remote.row.notes:
            remote.row = evolve(remote.row, notes=(*remote.row.notes, text))
            self.show(session_id, is_silent=True)

    def show(self, session_id: str, *, is_silent: bool = False) -> None:
        """Publishes a row as it now stands, and notifies if that is news."""
        if (remote := self.by_id.get(session_id)) is None:
            return
        machine, row, feed = remote.machine, remote.row, self._hub.feed
        is_uncopied = row.state.settled and remote.origin is not None and remote.stamp != remote.copied
        for ids, is_among in ((self.unsettled, not row.state.settled), (self.uncopied, is_uncopied)):
            (ids[machine.name].add if is_among else ids[machine.name].discard)(session_id)
        before, kept = feed.rows.get(session_id), self.kept.get(session_id, ())
        project, is_stopped = machine.project_of(row.project), machine.record.is_stopped and machine.away
        is_held = bool(is_stopped) or session_id in self.expected
        after = as_shown(row, machine.name, project, machine.away, kept, is_held=is_held)
        feed.publish(after)
        for observer in self.on_change:
            observer(remote)
        is_new_limit, command = self._limit_news.is_news(session_id, after), self._hub.settings.current.notify
        if command and not is_silent and (is_new_limit or is_news(before, after)):
            self._notifier.notify(command, after, self._hub.environments.of(session_id))
