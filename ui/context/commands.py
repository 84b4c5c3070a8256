"""Gives sessions a command, tells the user how that went, and remembers how to take it back."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

import trio
from attrs import frozen

from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...domain.session import commands
from ...domain.text import plural
from ...protocol.sessions import Act
from ..kit.status_line import StatusLine
from .requests import Requests
from .session_names import quoted
from .undo import UndoHistory

# This words what was done, given how the sessions that it was done to are referred to.
Report = Callable[[str], str]

# A stop is answered once the session's processes are gone. Those behind it must not work on, or land,
# meanwhile. Other commands go one at a time, so that sessions join a queue in the order of the list.
_STOPS_AT_ONCE = 32


def named(rows: Sequence[Row]) -> str:
    """Returns how a message refers to these sessions: one by its name, several by their number."""
    return quoted(rows[0].name) if len(rows) == 1 else plural(len(rows), "session")


def by_machine(rows: Sequence[Row]) -> list[list[Row]]:
    """Splits sessions into those that may be asked about in turn, as a frozen machine holds up no other."""
    machines = dict.fromkeys(row.machine for row in rows)
    return [[row for row in rows if row.machine == machine] for machine in machines]


@frozen
class Opposite:
    """The command that takes another back, and what to say once it has."""

    command: commands.Command
    report: Report


class SessionCommands:
    def __init__(
        self,
        requests: Requests,
        status: StatusLine,
        history: UndoHistory,
        undo_key: str,
    ) -> None:
        self._requests = requests
        self._status = status
        self._history = history
        self._undo_key = undo_key

    def apply(self, rows: Sequence[Row], command: commands.Command, report: Report) -> None:
        if rows:
            self._requests.spawn(partial(self.send, rows, command, report))

    async def send(self, rows: Sequence[Row], command: commands.Command, report: Report) -> None:
        """Sends a command to each session and reports that, or raises the first refusal."""
        self._status.say(await self.send_to_each(rows, command, report, []))

    def apply_undoably(
        self, rows: Sequence[Row], command: commands.Command, report: Report, opposite: Opposite
    ) -> None:
        if rows:
            self._requests.spawn(self.record(rows, command, report, opposite))

    def record(
        self, rows: Sequence[Row], command: commands.Command, report: Report, opposite: Opposite
    ) -> Callable[[], Awaitable[None]]:
        """Enters a command in the history at once, and returns the function that sends it."""
        changed: list[Row] = []
        answered = trio.Event()

        async def send() -> None:
            try:
                done = await self.send_to_each(rows, command, report, changed)
                self._status.say(f"{done} {self._undo_key} undoes it.")
            finally:
                answered.set()

        async def reverse() -> str | None:
            await answered.wait()
            return (
                await self.send_to_each(changed, opposite.command, opposite.report, []) if changed else None
            )

        self._history.record(reverse)
        return send

    async def send_to_each(
        self, rows: Sequence[Row], command: commands.Command, report: Report, accepted: list[Row]
    ) -> str:
        """Goes on after a refusal, adding each session that takes the command to `accepted`.

        Returns the report. If any refused, it raises the first refusal, led by what did happen.
        """
        refusals = []

        async def send_in_turn(waiting: Iterator[Row]) -> None:
            for row in waiting:
                try:
                    await self._requests.ask(Act(row.id, command))
                    accepted.append(row)
                except Refusal as refusal:
                    refusals.append(refusal)

        async with trio.open_nursery() as nursery:
            for waiting in map(iter, by_machine(rows)):
                for _ in range(_STOPS_AT_ONCE if isinstance(command, commands.Stop) else 1):
                    nursery.start_soon(send_in_turn, waiting)
        if not refusals:
            return report(named(accepted))
        done = f"{report(named(accepted))} " if accepted else ""
        others = f" {len(refusals) - 1} more refused too." if len(refusals) > 1 else ""
        raise Refusal(f"{done}{refusals[0]}{others}", refusals[0].code)

    def stop(self, rows: Sequence[Row]) -> None:
        self.apply(rows, commands.Stop(), lambda who: f"Stopped {who}.")
