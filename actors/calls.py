"""What a worker's bridge asks of the supervisor, and waits for."""

from pathlib import Path

from ..domain.errors import Refusal
from ..domain.placement import misplaced_write
from ..pi.messages import Record, mapping, string
from .roster import Roster


class Calls:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster

    async def answer(self, session_id: str, call: Record) -> str:
        session = self._roster.sessions[session_id]
        arguments = mapping(call.get("arguments"))
        match call.get("name"):
            case "may_write":
                path = Path(session.cwd, string(arguments.get("path"))).resolve()
                if reason := misplaced_write(session, path, self._roster.services.trees):
                    raise Refusal(reason)
                return ""
        raise Refusal(
            "The supervisor does not know this call. Restart it with `agent-board supervisor restart`."
        )
