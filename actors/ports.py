"""Gives each open session a block of ports that no other has, and lends blocks to landings' checks.

A session's block is stored with it, in `work.ports`. It holds the block while it is open or has an actor.
After that the block may go to another, and otherwise it is the session's again when that is reopened.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import trio

from ..domain.ports import USUAL_BLOCKS, PortBlock, block_of, next_free_block
from ..domain.session.record import Session
from ..persistence.port_claims import PortClaims
from .listening_ports import listening_ports

# Seconds for which a block stays reserved for a session that has only a spare Pi. No spare lives as long.
_RESERVED_SECONDS = 300
# Finding out what others use takes a few milliseconds, so a burst of new sessions shares one answer.
_SURVEY_SECONDS = 0.1


class Ports:
    def __init__(self, stored: Iterable[Session], claims: PortClaims, digest: str) -> None:
        """`digest` tells this store from others, so that each begins in another part of the range."""
        self._claims = claims
        # The first port of each block that is in use, by a session's id or a borrower's token.
        self._held: dict[Hashable, int] = {}
        # When each block that no row confirms is free again.
        self._reserved_until: dict[str, float] = {}
        self._used_elsewhere: set[int] = set()
        self._surveyed_at = -math.inf
        self._last_given = USUAL_BLOCKS[int(digest, 16) % len(USUAL_BLOCKS)]
        for session in sorted(stored, key=lambda session: session.created_at):
            if block := session.work.ports:
                self._last_given = block.first
                if _needs_ports(session):
                    self._held[session.id] = block.first
        claims.publish(self._held.values())

    def of(self, session: Session) -> PortBlock | None:
        """Returns the session's block, finding it one if need be. None if every port is taken.

        A session that has no row yet, or a closed one, has it only for as long as a spare Pi may live.
        """
        if session.id not in self._held or session.id in self._reserved_until:
            self._reserved_until[session.id] = trio.current_time() + _RESERVED_SECONDS
        return self._hold(session.id, session.work.ports)

    def provide(self, session: Session) -> bool:
        """Writes its block into the draft of a session that needs one. Returns True if that changed it."""
        block = self.of(session) if _needs_ports(session) else session.work.ports
        is_new = block != session.work.ports
        session.work.ports = block
        return is_new

    def provide_new(self, sessions: Sequence[Session]) -> None:
        """Does as `provide` for many new sessions, in one pass."""
        taken = set(self._held.values()) | self._in_use_elsewhere()
        for session in sessions:
            if first := next_free_block(self._last_given, taken):
                taken.add(first)
                self._held[session.id] = self._last_given = first
                session.work.ports = PortBlock(first)
        self._claims.publish(self._held.values())

    def on_change(self, session_id: str, session: Session | None) -> None:
        """Confirms or frees a session's block, as its row now stands."""
        if session and _needs_ports(session):
            self._reserved_until.pop(session_id, None)
        elif session is None or session_id not in self._reserved_until:
            self._free(session_id)

    @contextmanager
    def borrowed(self) -> Iterator[PortBlock | None]:
        """Yields a block that no session and no other borrower has meanwhile."""
        token = object()
        try:
            yield self._hold(token, None)
        finally:
            self._free(token)

    def _hold(self, holder: Hashable, earlier: PortBlock | None) -> PortBlock | None:
        if holder not in self._held:
            first = self._choose(earlier)
            if first is None:
                return None
            self._held[holder] = first
            self._claims.publish(self._held.values())
        return PortBlock(self._held[holder])

    def _choose(self, earlier: PortBlock | None) -> int | None:
        now = trio.current_time()
        for session_id in [each for each, until in self._reserved_until.items() if until < now]:
            del self._reserved_until[session_id]
            self._free(session_id)
        held = set(self._held.values())
        # What listens in a session's earlier block is most likely a server that it left running.
        if earlier and earlier.first not in held | self._claims.of_other_stores():
            return earlier.first
        first = next_free_block(self._last_given, held | self._in_use_elsewhere())
        self._last_given = first or self._last_given
        return first

    def _in_use_elsewhere(self) -> set[int]:
        if trio.current_time() >= self._surveyed_at + _SURVEY_SECONDS:
            self._used_elsewhere = {*map(block_of, listening_ports()), *self._claims.of_other_stores()}
            self._surveyed_at = trio.current_time()
        return self._used_elsewhere

    def _free(self, holder: Hashable) -> None:
        if self._held.pop(holder, None):
            self._claims.publish(self._held.values())


def _needs_ports(session: Session) -> bool:
    return session.open or session.active
