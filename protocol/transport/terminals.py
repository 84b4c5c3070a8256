"""What an attach and a program on another machine share: a connection of JSON Lines, and the terminal."""

import base64
import json
import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

import trio

from ...domain.text import one_line
from ..request import Json

# Undoes every mode that Pi sets, whether or not Pi lives to do it. Each screen has its own keyboard stack.
RESTORE = (
    b"\x18\x1b[?2026l\x1b[<99u\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?2031l"
    b"\x1b[>4;0m\x1b[?7h\x1b[0m\x1b[?25h"
)
LEAVE_SCREEN = b"\x1b[?1049l\x1b[<99u"
_SCREEN_SWITCH = re.compile(rb"\x1b\[\?1049([hl])")


class LineConnection:
    """A connection to the clients' socket on which both sides write JSON Lines, ours up to a `closed`."""

    def __init__(self, stream: trio.abc.Stream, if_lost: Json) -> None:
        """A lost connection is given as a `closed` with the fields `if_lost`."""
        self._stream = stream
        self._if_lost = if_lost
        self._sending = trio.Lock()
        self._lines: list[bytes] = []
        self._partial = b""

    async def send(self, message: Json) -> None:
        async with self._sending:
            with suppress(trio.BrokenResourceError):
                await self._stream.send_all(json.dumps(message).encode() + b"\n")

    async def send_bytes(self, kind: str, data: bytes) -> None:
        await self.send({"type": kind, "data": base64.b64encode(data).decode()})

    async def opening(self, on_wait: Callable[[str], None]) -> Json:
        """Returns the first answer. Until then, `on_wait` is told of any cluster's job that is waited for."""
        while (message := await self.receive())["type"] == "waiting":
            on_wait(one_line(message["reason"], 400))
        return message

    async def receive(self) -> Json:
        while not self._lines:
            try:
                chunk = await self._stream.receive_some(1 << 16)
            except trio.BrokenResourceError:
                chunk = b""
            if not chunk:
                return {"type": "closed", **self._if_lost}
            *self._lines, self._partial = (self._partial + chunk).split(b"\n")
        return dict(json.loads(self._lines.pop(0)))

    async def relay_size(self) -> None:
        with trio.open_signal_receiver(signal.SIGWINCH) as resizes:
            # It may have changed since the connection was made.
            await self.send({"type": "resize", **size()})
            async for _ in resizes:
                await self.send({"type": "resize", **size()})


def size() -> Json:
    columns, rows = os.get_terminal_size(sys.stdout.fileno())
    return {"rows": rows, "columns": columns}


def is_on_alternate_screen(output: bytes, *, was_before: bool) -> bool:
    switches = _SCREEN_SWITCH.findall(output)
    return bool(switches[-1] == b"h") if switches else was_before
