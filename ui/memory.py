"""What the board keeps for the next time it is opened: drafts, earlier tasks and the user's choices."""

from contextlib import suppress
from typing import Any

import trio

from ..domain.errors import Refusal
from ..protocol.messages.connection import Recall, Remember
from .requests import Requests

# Saving waits this long, so that typing is not stored key by key.
_SAVE_AFTER_SECONDS = 1


class Memory:
    """JSON values by key. They can be read at once, and reach the supervisor's store a moment later."""

    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._values: dict[str, Any] = {}
        # Each key waits here at most once, and only its latest value is sent, so this is never full.
        self._unsaved: set[str] = set()

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def remember(self, key: str, value: Any) -> None:
        """Keeps a value. None forgets the key."""
        if self._values.get(key) == value:
            return
        self._values[key] = value
        if not self._unsaved:
            self._requests.spawn(self._save_after_a_pause)
        self._unsaved.add(key)

    async def load(self) -> None:
        """Reads what earlier boards kept. What this one has remembered in the meantime wins."""
        stored = await self._requests.ask(Recall())
        self._values = stored | self._values

    async def save(self) -> None:
        while self._unsaved and not self._requests.offline_reason:
            key = self._unsaved.pop()
            with suppress(Refusal):
                await self._requests.ask(Remember(key, self._values[key]))

    async def _save_after_a_pause(self) -> None:
        await trio.sleep(_SAVE_AFTER_SECONDS)
        await self.save()
