"""The state that a session's row shows."""

from enum import StrEnum
from typing import Literal


class State(StrEnum):
    NEEDS_INPUT = "needs_input"
    WORKING = "working"
    QUEUED = "queued"
    IDLE = "idle"
    FAILED = "failed"
    STOPPED = "stopped"
    COMPLETED = "completed"

    @property
    def settled(self) -> bool:
        """True if nothing more happens to the session until someone acts."""
        return self not in (State.QUEUED, State.WORKING)


# "attach" is another extension's dialog in a hosted Pi, which can only be answered there.
DialogKind = Literal["ask", "select", "confirm", "input", "editor", "attach"]


WaitKind = Literal[
    "slot", "session", "checkout", "provider", "budget", "memory", "check", "machine", "cluster"
]
