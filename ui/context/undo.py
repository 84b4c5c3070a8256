"""The actions of this board that can still be taken back."""

from collections import deque
from collections.abc import Awaitable, Callable

from ...domain.errors import Code, Refusal

# This takes an action back and returns a sentence that names it, or None if the action had changed nothing.
Reversal = Callable[[], Awaitable[str | None]]

# Past this many, the oldest action is forgotten.
_MOST_KEPT = 100


class UndoHistory:
    def __init__(self) -> None:
        # Each has the topic that it was recorded under.
        self._reversals: deque[tuple[Reversal, object]] = deque(maxlen=_MOST_KEPT)

    def __bool__(self) -> bool:
        return bool(self._reversals)

    def record(self, reversal: Reversal, topic: object = None) -> None:
        """Adds an action. Call it when the user asks for the action, so that the order is the user's."""
        self._reversals.append((reversal, topic))

    def forget_latest(self, topic: object) -> None:
        """Drops the latest action with a topic, for when that has been taken back in another way."""
        if entries := [entry for entry in self._reversals if entry[1] == topic]:
            self._reversals.remove(entries[-1])

    async def undo(self) -> str:
        """Takes back the latest action that changed anything, and returns what to tell the user.

        An action that can no longer be taken back raises its refusal once, and is then forgotten.
        """
        while self._reversals:
            reversal, topic = self._reversals.pop()
            try:
                report = await reversal()
            except Refusal as refusal:
                if refusal.code is Code.UNREACHABLE:
                    self.record(reversal, topic)
                raise
            if report:
                return report
        return "Nothing to undo here. `agent-board restore` brings back older deletes."
