"""Decides how soon each change to a session must be on disk, and shows it only then."""

from ...domain.errors import Refusal
from ...domain.scheduling.new_session import ONCE_PREFIX
from ...domain.session.inputs import HANDLING, Input, Stored
from ...domain.session.record import Session
from ...domain.session.state import State
from ..hub import Hub


class Keeper:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._on_disk: Session | None = None

    async def keep(self, before: Session, after: Session, cause: Input) -> None:
        """Stores and shows a transition. A command that can't be stored is undone and refused."""
        # A slot is taken before that is stored, and given up only as that is shown. So no slot is given
        # twice, and the rows never show more sessions at work than there are slots.
        if not (before.state is State.WORKING and after.state.settled):
            self._hub.directory.track(after)
        stored = HANDLING[type(cause)].stored
        if stored is Stored.UNTIL_IT_WORKS:
            await self._hub.persister.save_or_retry(after)
        elif stored is Stored.OR_REFUSED:
            await self._save_or_undo(before, after)
        elif _has_just_settled(before, after) or _flight_has_moved(before, after):
            await self._hub.persister.save_or_retry(after)
        elif stored is Stored.SOON:
            self._hub.persister.save_soon(after)
        self._hub.directory.track(after)
        self._hub.directory.publish(after)

    async def ensure_stored(self, session: Session) -> None:
        """Returns once this very state is on disk, or refuses."""
        if session is not self._on_disk:
            await self._hub.persister.save(session)
            self._on_disk = session

    async def forget(self, session: Session) -> None:
        # Its key is never used again.
        records = {ONCE_PREFIX + session.once: session.id} if session.once else {}
        await self._hub.persister.commit({session.id: None}, records)
        self._hub.foundation.records.update(records)
        self._hub.directory.forget(session.id)

    async def _save_or_undo(self, before: Session, after: Session) -> None:
        try:
            await self.ensure_stored(after)
        except Refusal:
            self._hub.directory.track(before)
            if before.id in self._hub.directory.sessions:
                self._hub.persister.save_soon(before)
            raise


def _has_just_settled(before: Session, after: Session) -> bool:
    """True if there is something new for a person to act on, which must be on disk before it is shown."""
    return after.state.settled and after.state is not before.state


def _flight_has_moved(before: Session, after: Session) -> bool:
    """True if the count of messages ahead of the reply has changed. After a crash it is found by that."""
    was, now = before.conversation.flight, after.conversation.flight
    return bool(was and now and was.ahead != now.ahead)
