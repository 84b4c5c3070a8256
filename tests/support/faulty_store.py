"""The real store, whose writes a test can make fail or block."""

import threading

from agent_board.domain.errors import Code, Refusal


class FaultyStore:
    def __init__(self, store):
        self._store = store
        # While this is set, every write is refused as on a full disk.
        self.full = False
        self.commits = 0
        # Whether a write is being held up by `block` right now.
        self.blocked = False
        self._block_at = None
        self._released = threading.Event()

    def __getattr__(self, name):
        return getattr(self._store, name)

    def block(self, *, skip=0, written=False):
        """Holds up a write until `release`: the next but `skip`, before it is on disk or once `written`."""
        self._released.clear()
        self._block_at = (self.commits + skip, written)

    def release(self):
        self._block_at, self.blocked = None, False
        self._released.set()

    def write(self, sessions, records, spending=()):
        number = self.commits
        self._wait_if_blocked(number, written=False)
        if self.full:
            raise Refusal("The store can't be written (disk full). Free some disk space.", Code.STORE_FAILED)
        self._store.write(sessions, records, spending)
        self.commits += 1
        self._wait_if_blocked(number, written=True)

    def _wait_if_blocked(self, number, *, written):
        if self._block_at == (number, written):
            self.blocked = True
            self._released.wait()
            self.blocked = False
