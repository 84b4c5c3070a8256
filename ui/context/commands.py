"""The simple things that keys do to sessions: stop, resume, reply, mark done, pin, rename, fork and pick."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import trio
from attrs import frozen

from ...domain.errors import Refusal
from ...domain.rows.row import Row
from ...domain.session import commands
from ...domain.session.state import State
from ...domain.text import plural
from ...protocol.request import new_id
from ...protocol.sessions import Act, PickAttempt
from ...protocol.starting import Fork
from ..home.relevance import can_resume
from ..kit.dialogs import Prompt
from ..kit.navigation import Navigator
from ..kit.status_line import StatusLine
from .requests import Requests
from .session_list import SessionList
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
        navigator: Navigator,
        sessions: SessionList,
        history: UndoHistory,
        undo_key: str,
    ) -> None:
        self._requests = requests
        self._status = status
        self._navigator = navigator
        self._sessions = sessions
        self._history = history
        self._undo_key = undo_key

    def apply(self, rows: Sequence[Row], command: commands.Command, report: Report) -> None:
        if rows:
            self._requests.spawn(partial(self.send, rows, command, report))

    async def send(self, rows: Sequence[Row], command: commands.Command, report: Report) -> None:
        """Sends a command to each session and reports that, or raises the first refusal."""
        self._status.say(await self._send_to_each(rows, command, report, []))

    def apply_undoably(
        self, rows: Sequence[Row], command: commands.Command, report: Report, opposite: Opposite
    ) -> None:
        if rows:
            self._requests.spawn(self._record(rows, command, report, opposite))

    def _record(
        self, rows: Sequence[Row], command: commands.Command, report: Report, opposite: Opposite
    ) -> Callable[[], Awaitable[None]]:
        """Enters a command in the history at once, and returns the function that sends it."""
        changed: list[Row] = []
        answered = trio.Event()

        async def send() -> None:
            try:
                done = await self._send_to_each(rows, command, report, changed)
                self._status.say(f"{done} {self._undo_key} undoes it.")
            finally:
                answered.set()

        async def reverse() -> str | None:
            await answered.wait()
            return (
                await self._send_to_each(changed, opposite.command, opposite.report, []) if changed else None
            )

        self._history.record(reverse)
        return send

    async def _send_to_each(
        self, rows: Sequence[Row], command: commands.Command, report: Report, accepted: list[Row]
    ) -> str:
        """Goes on after a refusal, adding each session that takes the command to `accepted`.

        Returns the report. If any refused, it raises the first refusal, led by what did happen.
        """
        refusals = []
        waiting = iter(rows)

        async def send_in_turn() -> None:
            for row in waiting:
                try:
                    await self._requests.ask(Act(row.id, command))
                    accepted.append(row)
                except Refusal as refusal:
                    refusals.append(refusal)

        async with trio.open_nursery() as nursery:
            for _ in range(_STOPS_AT_ONCE if isinstance(command, commands.Stop) else 1):
                nursery.start_soon(send_in_turn)
        if not refusals:
            return report(named(accepted))
        done = f"{report(named(accepted))} " if accepted else ""
        others = f" {len(refusals) - 1} more refused too." if len(refusals) > 1 else ""
        raise Refusal(f"{done}{refusals[0]}{others}", refusals[0].code)

    def undo(self) -> None:
        async def undo_and_report() -> None:
            self._status.say(await self._history.undo())

        self._requests.spawn(undo_and_report)

    def stop(self, rows: Sequence[Row]) -> None:
        self.apply(rows, commands.Stop(), lambda who: f"Stopped {who}.")

    def resume(self, rows: Sequence[Row]) -> None:
        """Resumes those that have anything to resume. If none has, the supervisor says why not."""
        self.apply(list(filter(can_resume, rows)) or rows, commands.Resume(), lambda who: f"Resumed {who}.")

    def reply_to_several(
        self, rows: Sequence[Row], make_prompt: Callable[[str, Callable[[str], Awaitable[None]]], Prompt]
    ) -> None:
        """Asks for one text, and sends it to each session that is not a shell job.

        `make_prompt` is given the dialog's title, and the function that sends.
        """
        readers = [row for row in rows if not row.command]
        if not readers:
            self._status.warn("A shell job takes no replies." if rows else "No session is selected.")
            return
        # The dialog stays open after a refusal. Sent again with its key, a text reaches no session twice.
        keys: dict[str, str] = defaultdict(new_id)

        async def send(text: str) -> None:
            await self.send(readers, commands.Send(keys[text], text), lambda who: f"Replied to {who}.")

        self._navigator.open(make_prompt(f"Reply to {named(readers)}", send))

    def mark_done(self, rows: Sequence[Row]) -> None:
        still_open = [row for row in rows if row.state is not State.COMPLETED]
        reopen = Opposite(commands.Reopen(), lambda who: f"Undid marking {who} done.")
        if still_open:
            self.apply_undoably(still_open, commands.MarkDone(), lambda who: f"Marked {who} done.", reopen)
        else:
            self.apply(rows, commands.MarkDone(), lambda who: f"Done already: {who}.")
        self._sessions.marked = None

    def toggle_pin(self, row: Row) -> None:
        did, doing = ("Unpinned", "unpinning") if row.pinned else ("Pinned", "pinning")
        opposite = Opposite(commands.Pin(row.pinned), lambda who: f"Undid {doing} {who}.")
        self.apply_undoably([row], commands.Pin(not row.pinned), lambda who: f"{did} {who}.", opposite)

    def rename(self, row: Row) -> None:
        async def send(name: str) -> None:
            opposite = Opposite(
                commands.Rename(row.name), lambda who: f"Undid the rename. {quoted(name)} is {who} again."
            )
            await self._record([row], commands.Rename(name), lambda who: f"Renamed {who}.", opposite)()

        self._navigator.open(Prompt(self._navigator, self._requests.spawn, "Rename", send, row.name))

    def fork(self, row: Row, at: int | None = None) -> None:
        async def send() -> None:
            forked = await self._requests.ask(Fork(row.id, new_id(), at=at))
            self._sessions.select(forked["id"])
            point = f" as it was after run {at}" if at else ""
            self._status.say(f"Forked {named([row])}{point}. Reply to take it another way.")

        self._requests.spawn(send)

    def pick(self, row: Row) -> None:
        """Keeps one attempt and archives its rivals."""
        ids = row.attempt.rivals if row.attempt else ()
        rivals = [self._sessions.rows[each] for each in ids if each in self._sessions.rows]
        answered = trio.Event()

        async def send() -> None:
            try:
                await self._requests.ask(PickAttempt(row.id))
            finally:
                answered.set()
            self._sessions.select(row.id)
            archived = plural(len(rivals), "rival")
            self._status.say(f"Kept {named([row])} and archived {archived}. {self._undo_key} undoes it.")

        async def reverse() -> str:
            await answered.wait()
            await self._requests.ask(Act(row.id, commands.Rename(row.name)))
            return await self._send_to_each(rivals, commands.Restore(), lambda who: f"Restored {who}.", [])

        self._history.record(reverse)
        self._requests.spawn(send)
