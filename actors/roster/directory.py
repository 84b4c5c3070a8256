"""The directory of sessions: every row as it stands, for any actor to read.

Only a session's own actor changes its entry, through `track`, `publish` and `forget`. Sessions that are
dispatched together get their first entries from intake.py.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from ...domain.rows.lookup import find
from ...domain.session.parts.run import Wait
from ...domain.session.record import Session
from ..kernel.broadcast import Broadcast

# Is told a session's id and its new state, which is None once it has been purged.
Observer = Callable[[str, Session | None], None]


class Directory:
    def __init__(self, stored: Iterable[Session]) -> None:
        # Every session, as it was last stored or shown.
        self.sessions = {session.id: session for session in stored}
        # Those that have an actor. While a command is being stored, this is a step ahead of `sessions`,
        # so that no slot is given twice.
        self.active = {session.id: session for session in self.sessions.values() if session.active}
        # The ids of each parent's children. A parent is a row, or one of the user's own Pis.
        self.children_of: dict[str, set[str]] = defaultdict(set)
        # The rows that have delegated.
        self.parents: set[str] = set()
        self.observers: list[Observer] = []
        # Announces every change, down to each piece of streamed text.
        self.changed = Broadcast()
        # Announces only what may let another session go on, such as a run that ends.
        self.standing_changed = Broadcast()
        # Refuses if a name is that of a session on another machine.
        self.require_not_elsewhere: Callable[[str], None] = lambda _: None
        # What every run, check and set-up waits for, on a computer that may run none.
        self.held: Wait | None = None
        for session in self.sessions.values():
            self._index(session)

    def find(self, wanted: str) -> Session:
        """Returns the session that a person means by an id, the start of one, or a name."""
        if wanted not in self.sessions:
            self.require_not_elsewhere(wanted)
        return find(self.sessions, wanted)

    def latest(self, session_id: str) -> Session:
        """Returns a session with any command that is still being stored. Refuses if it has been purged."""
        return self.active.get(session_id) or self.find(session_id)

    async def once_recorded(self, session: Session) -> Session:
        """Returns the session as it is once the files of its last run are in its history."""
        while session.history.unrecorded:
            await self.changed.next.wait()
            session = self.find(session.id)
        return session

    def with_file(self, session_file: str) -> Session | None:
        return next((s for s in self.sessions.values() if s.conversation.file == session_file), None)

    def announce(self) -> None:
        """Has everyone who waits look again. Also for changes outside any row, such as to the settings."""
        self.standing_changed.announce()
        self.changed.announce()

    def hold(self, wait: Wait) -> None:
        if wait != self.held:
            self.held = wait
            self.announce()

    def track(self, session: Session) -> None:
        """Takes note of a session's next state, before that is stored or shown."""
        before = self.active.pop(session.id, None)
        if session.active:
            self.active[session.id] = session
        if before and _standing(before) != _standing(session):
            self.announce()

    def publish(self, session: Session) -> None:
        before = self.sessions.get(session.id)
        self.sessions[session.id] = session
        self._index(session)
        for observer in self.observers:
            observer(session.id, session)
        if before is None or _standing(before) != _standing(session):
            self.standing_changed.announce()
        self.changed.announce()

    def forget(self, session_id: str) -> None:
        del self.sessions[session_id]
        self.active.pop(session_id, None)
        for observer in self.observers:
            observer(session_id, None)
        self.announce()

    def _index(self, session: Session) -> None:
        if session.family.delegations:
            self.parents.add(session.id)
        if session.family.lineage:
            self.children_of[session.family.lineage.parent].add(session.id)


def _standing(session: Session) -> object:
    """Returns all of a session that matters to the others."""
    return (
        session.state,
        session.holds_slot,
        session.ending,
        session.terminal.attached,
        session.archived,
        session.family.endings,
        session.open_dialog,
        session.is_spent_plan,
        session.membership.spoken_answer,
    )
