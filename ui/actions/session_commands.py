"""The simple things that keys do to sessions: stop, resume, mark done, pin, rename and fork."""

from collections.abc import Sequence
from functools import partial

from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...domain.session import commands
from ...domain.text import one_line, plural
from ...protocol.messages import Act, Fork, new_id
from ..navigation import Navigator
from ..requests import Requests
from ..session_list import SessionList
from ..status_line import StatusLine
from ..widgets.dialogs import Prompt


def named(rows: Sequence[Row]) -> str:
    """Returns how a message refers to these sessions: one by its name, several by their number."""
    return f"“{one_line(rows[0].name, 40)}”" if len(rows) == 1 else plural(len(rows), "session")


class SessionCommands:
    def __init__(
        self, requests: Requests, status: StatusLine, navigator: Navigator, sessions: SessionList
    ) -> None:
        self._requests = requests
        self._status = status
        self._navigator = navigator
        self._sessions = sessions

    def apply(self, rows: Sequence[Row], command: commands.Command, report: str) -> None:
        if rows:
            self._requests.spawn(partial(self.send, rows, command, report))

    async def send(self, rows: Sequence[Row], command: commands.Command, report: str) -> None:
        """Sends a command to each session, even after one refuses. Shows `report`, or the first refusal."""
        refusals = []
        for row in rows:
            try:
                await self._requests.ask(Act(row.id, command))
            except Refusal as refusal:
                refusals.append(refusal)
        if refusals:
            raise refusals[0]
        self._status.say(report)

    def stop(self, rows: Sequence[Row]) -> None:
        self.apply(rows, commands.Stop(), f"Stopped {named(rows)}.")

    def resume(self, rows: Sequence[Row]) -> None:
        self.apply(rows, commands.Resume(), f"Resumed {named(rows)}.")

    def mark_done(self, rows: Sequence[Row]) -> None:
        self.apply(rows, commands.MarkDone(), f"Marked {named(rows)} done.")
        self._sessions.marked = None

    def toggle_pin(self, row: Row) -> None:
        self._requests.command(row.id, commands.Pin(not row.pinned))

    def rename(self, row: Row) -> None:
        async def send(name: str) -> None:
            await self._requests.ask(Act(row.id, commands.Rename(name)))

        self._navigator.open(Prompt(self._navigator, self._requests.spawn, "Rename", send, row.name))

    def fork(self, row: Row) -> None:
        async def send() -> None:
            forked = await self._requests.ask(Fork(row.id, new_id()))
            self._sessions.select(forked["id"])
            self._status.say(f"Forked {named([row])}. Reply to take it another way.")

        self._requests.spawn(send)
