"""What the board keeps for the next time it is opened: drafts, earlier tasks and the user's choices."""

from typing import Any

import trio

from ...domain.errors import Code, Refusal
from ...protocol.board_state import Recall, Remember
from .requests import Requests

# Saving waits this long, so that typing is not stored key by key.
_SAVE_AFTER_SECONDS = 1
# The keys of the user's own texts begin with one of these.
_TYPED_BY_USER = ("draft", "commit message", "pull request")


class Memory:
    """JSON values by key. They can be read at once, and reach the supervisor's store a moment later."""

    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._values: dict[str, Any] = {}
        # Each key waits here at most once, and only its latest value is sent, so this is never full.
        self._unsaved: set[str] = set()
        self._is_save_due = False

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def remember(self, key: str, value: Any) -> None:
        """Keeps a value. None forgets the key."""
        if self._values.get(key) == value:
            return
        self._values[key] = value
        self._unsaved.add(key)
        self.save_soon()

    def save_soon(self) -> None:
        """Has what is unsaved sent after a pause. Call it when a lost connection is back."""
        if self._unsaved and not self._is_save_due:
            self._is_save_due = True
            self._requests.spawn(self._save_after_a_pause)

    async def load(self) -> None:
        """Reads what earlier boards kept. What this one has remembered in the meantime wins."""
        stored = await self._requests.ask(Recall())
        self._values = stored | self._values

    async def save(self) -> None:
        while self._unsaved and not self._requests.offline_reason:
            key = self._unsaved.pop()
            try:
                await self._requests.ask(Remember(key, self._values[key]))
            except Refusal as refusal:
                if refusal.code in (Code.UNREACHABLE, Code.STORE_FAILED):
                    self._unsaved.add(key)
                    return
            except trio.Cancelled:
                self._unsaved.add(key)
                raise

    def unsaved_drafts(self) -> list[str]:
        """Returns what the user has typed and the store lacks, which is lost if the board closes now."""
        keys = (key for key in sorted(self._unsaved) if key.startswith(_TYPED_BY_USER))
        return list(filter(None, map(self._values.get, keys)))

    async def _save_after_a_pause(self) -> None:
        await trio.sleep(_SAVE_AFTER_SECONDS)
        self._is_save_due = False
        await self.save()
