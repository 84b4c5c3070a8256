"""The user's own Pi, connected through the installed extension."""

from pathlib import Path

import trio

from ..domain.environment import Environment
from ..domain.session import State
from ..pi.messages import Record, mapping, parse, string
from .channel import Channel
from .roster import Roster

# A dock need not follow every change at once.
_INTERVAL = 0.1


class Guest:
    def __init__(self, roster: Roster, channel: Channel, hello: Record) -> None:
        self._roster = roster
        self._channel = channel
        self.environment = Environment(**mapping(hello.get("environment")))
        self._file = ""
        # Whose worker had the file when this Pi opened it. From then on this Pi's copy is stale.
        self._owner: str | None = None
        self._told: Record = {}
        self._open(hello)

    async def serve(self) -> None:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._push_status)
                await self._channel.serve(None, self._hear)
                nursery.cancel_scope.cancel()
        finally:
            self._open({})

    async def _hear(self, lines: list[bytes]) -> None:
        for record in map(parse, lines):
            if record.get("type") == "board_opened":
                self._open(record)

    def _open(self, record: Record) -> None:
        roster, self._file = self._roster, string(record.get("file"))
        path = str(Path(self._file).resolve())
        self._owner = next(
            (s.id for s in roster.active.values() if s.worker and s.session_file == path), None
        )
        roster.guest_files.pop(self, None)
        if self._file and self._owner is None:
            roster.guest_files[self] = path
        roster.reconsider()
        roster.announce_change()

    def _status(self) -> Record:
        counts = self._roster.services.feed.counts
        return {
            "type": "board_status",
            "running": counts[State.WORKING] + counts[State.QUEUED],
            "needsInput": counts[State.NEEDS_INPUT],
            "file": self._file,
            "owner": self._owner,
        }

    async def _push_status(self) -> None:
        while True:
            await self._roster.until(lambda: self._status() != self._told)
            self._told = self._status()
            self._channel.send(self._told)
            await trio.sleep(_INTERVAL)
