"""Keeps the replies and answers for sessions on other machines, and delivers each once and in order.

A command is on disk here before it is sent, and goes once the session's owner has it, whoever that is by
then. It has a key, so sending it again after a kill or a broken link does nothing twice.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import trio
from attrs import evolve

from ...domain import images, limits
from ...domain.errors import Code, Refusal
from ...domain.rows.on_machines import Kept, KeptCommand
from ...domain.rows.row import Row
from ...domain.session import commands, why_not
from ...protocol.sessions import Act
from ..hub import Hub
from ..kernel.mailbox import Envelope
from .bringer import Bringer
from .links import Links
from .pipes import Unreachable

# Seconds that the sender waits to hear from the machine, before being told that the command is kept.
_PATIENCE = 3.0
Give = Callable[[str, KeptCommand], Awaitable[object]]


class Outbox:
    def __init__(self, hub: Hub, links: Links, bringer: Bringer) -> None:
        self._hub = hub
        self._links = links
        self._rows = links.rows
        self._bringer = bringer
        self._delivering: set[str] = set()
        # For each command whose sender still waits, the place for its outcome.
        self._senders: dict[tuple[str, KeptCommand], Envelope[None]] = {}
        # Gives a command to a session that has come here meanwhile.
        self._give_here: Give | None = None

    def start(self, give_here: Give) -> None:
        self._give_here = give_here
        for session_id in self._rows.kept:
            self._deliver_soon(session_id)

    async def accept(self, row: Row, command: KeptCommand) -> None:
        """Returns once the session has the command, or else once that is kept for it. Raises its refusal."""
        kept = self._rows.kept.setdefault(row.id, [])
        if isinstance(command, commands.Answer) and row.dialog and command.dialog is None:
            command = evolve(command, dialog=row.dialog.id)
        sender = self._senders.setdefault((row.id, command), Envelope(None))
        try:
            # One without a key, such as a stop, is meant anew if anything has come in between.
            earlier = kept if hasattr(command, "key") else kept[-1:]
            if not any(each.command == command for each in earlier):
                _require_acceptable(row, command)
                kept.append(entry := Kept(command))
                try:
                    await self._rows.store_kept(row.id)
                except Refusal:
                    kept[:] = [each for each in kept if each is not entry]
                    raise
            self._rows.show(row.id, is_silent=True)
            self._deliver_soon(row.id)
            with trio.move_on_after(_PATIENCE), suppress(Unreachable):
                if remote := self._rows.by_id.get(row.id):
                    await remote.machine.reach()
                await sender.result()
        finally:
            self._senders.pop((row.id, command), None)
            self._rows.show(row.id, is_silent=True)
            self._deliver_soon(row.id)

    def _deliver_soon(self, session_id: str) -> None:
        if session_id not in self._delivering:
            self._delivering.add(session_id)
            self._hub.branches["machines"].start(partial(self._deliver, session_id), session_id)
        self._links.changed.announce()

    async def _deliver(self, session_id: str) -> None:
        # How the session stood when it refused each command. That is tried again once this has changed.
        refused: dict[KeptCommand, object] = {}
        while kept := self._rows.kept.get(session_id):
            change, standing = self._links.changed.next, self._standing_of(session_id)
            due = next((each for each in kept if refused.get(each.command) != standing), None)
            if due is None or not await self._try(
                session_id, due, partial(refused.__setitem__, due.command, standing)
            ):
                await change.wait()
        self._rows.kept.pop(session_id, None)
        self._delivering.remove(session_id)

    def _standing_of(self, session_id: str) -> object:
        row = (
            self._rows.by_id[session_id].row
            if session_id in self._rows.by_id
            else self._hub.feed.rows.get(session_id)
        )
        return row and (row.archived, row.state, row.pending)

    async def _try(self, session_id: str, kept: Kept, on_refusal: Callable[[], None]) -> bool:
        """Returns False if there is nobody to give the command to just now."""
        remote, command, refusal = self._rows.by_id.get(session_id), kept.command, None
        try:
            if remote is None and self._give_here:
                await self._give_here(session_id, command)
            elif remote and remote.machine.link and not self._bringer.is_moving(session_id):
                await remote.machine.link.ask(Act(session_id, command))
            else:
                return False
        except Refusal as error:
            has_gone = error.code is Code.NOT_FOUND and session_id in self._hub.feed.rows
            if isinstance(error, Unreachable) or error.details.get("is_elsewhere") or has_gone:
                return False
            refusal = error
        sender, waiting = self._senders.get((session_id, command)), self._rows.kept.get(session_id, [])
        instead = (
            []
            if sender or refusal is None or refusal.code is Code.NOT_FOUND
            else _after_refusal(kept, refusal)
        )
        waiting[:] = [each for old in waiting for each in (instead if old is kept else [old])]
        if instead:
            on_refusal()
        self._rows.show(session_id, is_silent=True)
        if sender and refusal is None:
            sender.answer()
        with suppress(Refusal):
            await self._rows.store_kept(session_id)
        if sender:
            sender.answer(refusal)
        return True


def _require_acceptable(row: Row, command: KeptCommand) -> None:
    """Refuses at once what the row shows that its machine would."""
    if text := Kept(command).text:
        limits.checked_text(text, "reply")
    if isinstance(command, commands.Send):
        images.check_all(command.images)
    if not isinstance(command, commands.Send | commands.Answer):
        return
    if row.archived:
        raise Refusal(f"{row.id} is deleted. Run `agent-board restore {row.id}` first.", Code.WRONG_STATE)
    why_not.require(why_not.reply, row)
    if isinstance(command, commands.Answer) and row.stale and not row.question:
        raise Refusal(
            f"{row.id} had no open question when it was last seen. Send a reply instead.", Code.WRONG_STATE
        )
    if row.pending >= limits.UNDELIVERED:
        raise Refusal(f"{row.id} already has {limits.UNDELIVERED} undelivered replies.", Code.WRONG_STATE)


def _after_refusal(kept: Kept, refusal: Refusal) -> list[Kept]:
    """Returns what is kept in place of a command that was refused after its sender had left."""
    command = kept.command
    if isinstance(command, commands.Answer):
        # Its question has closed meanwhile.
        return [Kept(commands.Send(command.key, command.value))]
    return [Kept(command, str(refusal))] if isinstance(command, commands.Send) else []
