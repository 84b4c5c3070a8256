"""Keeps a row true to what a person does in its interactive Pi: typing a message, or changing sessions."""

from pathlib import Path

import trio

from ...domain.errors import Code, Refusal
from ...domain.session import commands
from ...domain.session.attachment import Switched
from ...domain.session.budget import Typed
from ...domain.session.record import Session
from ...pi import adoptable, session_file
from ...pi.messages import Record, string
from ...pi.transcript import Said, recent_items
from ...protocol.request import new_id
from ..hub import Hub


class HostedCalls:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def may_run(self, session: Session, text: str) -> str:
        """Returns "" if Pi may run a typed message now. Otherwise it queues the message, and returns why.

        A person's message needs no slot, but it can't join another writer, or run in the middle of a merge.
        """
        if obstacle := self._obstacle_to(session):
            await self._hub.router.ask(session.id, commands.Send(new_id(), text))
            return f"{obstacle}. Your message is sent when it has finished."
        await self._hub.router.ask(session.id, Typed())
        return ""

    async def may_switch(self, session: Session, file: str) -> None:
        """Refuses unless the row can follow Pi to another session file. No `file` means a new one."""
        if session.run or session.undelivered:
            raise Refusal(
                "This row is running, or has unsent replies. Let it finish before you change sessions.",
                Code.WRONG_STATE,
            )
        if not file or (path := str(Path(file).resolve())) == session.conversation.file:
            return
        if other := self._hub.directory.with_file(path):
            raise Refusal(
                f"That session is the row {other.id} ({other.name}). Detach, and attach to it.",
                Code.IN_USE,
                session=other.id,
            )
        if session.sandbox and Path(path).parent != Path(session.conversation.file).parent:
            raise Refusal(
                "This row is confined, and can write only to its own sessions' files.", Code.NOT_ALLOWED
            )
        if path in self._hub.reservations:
            raise Refusal("That session is open in another Pi. Close it there first.", Code.IN_USE)
        found = await trio.to_thread.run_sync(lambda: adoptable.describe(Path(path), limit=0))
        if Path(found.cwd).resolve() != Path(session.work.cwd).resolve():
            raise Refusal(
                f"That session works in {found.cwd}. Give it a row of its own with `agent-board adopt`.",
                Code.NOT_ALLOWED,
            )

    async def switched(self, session: Session, now: Record) -> None:
        """Moves the row, and its lock, to the session file that Pi has opened."""
        path = str(Path(string(now.get("file"))).resolve())
        worker = self._hub.workers.by_session[session.id]
        # Pi can inherit a lock only when it starts, so this one is held for it.
        await worker.belongings.aclose()
        await worker.belongings.enter_async_context(self._hub.workers.locks.holding(path, patience=0))
        recent = recent_items(path, 20)
        answers = [item.text for item in recent if isinstance(item, Said) and item.who == "assistant"]
        is_still_ours = path == session.conversation.file and session.conversation.owns_file
        switched = Switched(
            file=path,
            session_id=string(now.get("id")),
            name=string(now.get("name")) or None,
            created=bool(now.get("created")) or is_still_ours,
            size=session_file.size(path),
            last_text=answers[-1] if answers else None,
        )
        await self._hub.router.ask(session.id, switched)

    def _obstacle_to(self, session: Session) -> str | None:
        checkout = session.work.checkout
        for other in self._hub.directory.active.values() if session.writer else ():
            if other.id != session.id and other.work.checkout == checkout and other.is_writing:
                return f"{other.id} ({other.name}) is writing in this checkout"
        reserved = self._hub.reservations.waits().get(checkout or "")
        return reserved.text if reserved else None
