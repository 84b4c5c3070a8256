"""The Pi that starts while a task or a reply is being typed, so that it is ready when Enter is pressed."""

import time
from functools import partial

from ...domain.errors import Refusal
from ...protocol.starting import Prewarm
from .requests import Requests

# The supervisor ends a spare that nobody asks for, so the wish is repeated while the typing goes on.
_RENEW_SECONDS = 5
_NO_SPARE = Prewarm()


class SparePi:
    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._wish = _NO_SPARE
        self._wished_at = 0.0

    def want(self, wish: Prewarm) -> None:
        """Asks for a spare. It may be called at every key: only a change or a renewal is sent."""
        due_for_renewal = wish != _NO_SPARE and time.monotonic() > self._wished_at + _RENEW_SECONDS
        if (wish != self._wish or due_for_renewal) and not self._requests.offline_reason:
            self._wish, self._wished_at = wish, time.monotonic()
            self._requests.spawn(partial(self._send, wish))

    async def _send(self, wish: Prewarm) -> None:
        try:
            await self._requests.ask(wish)
        except Refusal as refusal:
            # A reply is kept for a machine that is away, so that is no news while one is typed.
            if "machine" not in refusal.details:
                raise

    def release(self) -> None:
        """Has the spare ended, because its text was abandoned."""
        self.want(_NO_SPARE)

    def mark_used(self) -> None:
        """Forgets the spare without ending it, because its text has been sent."""
        self._wish = _NO_SPARE

    def mark_refused(self) -> None:
        """Has the spare of a refused task ended, unless a later wish has seen to that."""
        if self._wish == _NO_SPARE and not self._requests.offline_reason:
            self._requests.send(_NO_SPARE)
