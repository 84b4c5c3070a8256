"""The actions of this board that can still be taken back."""

from collections import deque
from collections.abc import Awaitable, Callable

from ..domain.errors import Code, Refusal

# This takes an action back and returns a sentence that names it, or None if the action had changed nothing.
Reversal = Callable[[], Awaitable[str | None]]

# Past this many, the oldest action is forgotten.
_MOST_KEPT = 100


class UndoHistory:
    def __init__(self) -> None:
        self._reversals: deque[Reversal] = deque(maxlen=_MOST_KEPT)

    def __bool__(self) -> bool:
        return bool(self._reversals)

    def record(self, reversal: Reversal) -> None:
        """Adds an action. Call it when the user asks for the action, so that the order is the user's."""
        self._reversals.append(reversal)

    async def undo(self) -> str:
        """Takes back the latest action that changed anything, and returns what to tell the user.

        An action that can no longer be taken back raises its refusal once, and is then forgotten.
        """
        while self._reversals:
            reversal = self._reversals.pop()
            try:
                report = await reversal()
            except Refusal as refusal:
                if refusal.code is Code.UNREACHABLE:
                    self._reversals.append(reversal)
                raise
            if report:
                return report
        return "Nothing to undo here. `agent-board restore` brings back older deletes."
