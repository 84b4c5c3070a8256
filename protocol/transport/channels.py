"""Carries any number of byte streams, *channels*, over the one pipe between a hub and a machine.

A frame is a channel's number, a kind, a length and that many bytes. A sender may be only so far ahead of a
channel's reader, so a slow or large transfer holds up no other channel. Each side sends a beat when it has
been quiet, and takes a pipe for lost that has been silent for a few of those.
"""

import itertools
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum, auto

import trio

_HEADER = struct.Struct("!IBI")
_LONGEST_FRAME = 1 << 16
_WINDOW = 1 << 19
BEAT_SECONDS, SILENT_SECONDS = 4.0, 12.0


class _Kind(IntEnum):
    OPEN = auto()
    DATA = auto()
    # The reader has taken as many bytes as the length says. None follow.
    TAKEN = auto()
    CLOSE = auto()
    BEAT = auto()


class Channel(trio.abc.Stream):
    """What it is given to send is sent whole, even if the wait for that is cancelled."""

    def __init__(self, channels: "Channels", number: int) -> None:
        self._channels = channels
        self._number = number
        self._unsent, self._unread = bytearray(), bytearray()
        # How many bytes it may still send, and how many it has read without saying so.
        self._room, self._taken = _WINDOW, 0
        self._is_closed = False
        self._changed = trio.Event()

    def send_soon(self, data: bytes | bytearray | memoryview) -> None:
        if self._is_closed:
            raise trio.BrokenResourceError
        self._unsent += data
        self._flush()

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        self.send_soon(data)
        await self.wait_send_all_might_not_block()

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()
        while self._unsent:
            if self._is_closed:
                raise trio.BrokenResourceError
            await self._changed.wait()

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        await trio.lowlevel.checkpoint_if_cancelled()
        while not (self._unread or self._is_closed):
            await self._changed.wait()
        return self._take(max_bytes or len(self._unread))

    async def receive_line(self) -> bytes:
        """Returns the next line, or nothing once the channel is closed. Don't cancel it and then read on."""
        line = bytearray()
        while not line.endswith(b"\n"):
            while not self._unread:
                if self._is_closed:
                    return b""
                await self._changed.wait()
            line += self._take(self._unread.find(b"\n") + 1 or len(self._unread))
        return bytes(line)

    def close(self) -> None:
        if not self._is_closed:
            self._channels.put(self._number, _Kind.CLOSE)
            self.on_frame(_Kind.CLOSE, 0, b"")

    async def aclose(self) -> None:
        self.close()
        await trio.lowlevel.checkpoint()

    def on_frame(self, kind: int, length: int, data: bytes) -> None:
        self._unread += data
        if kind == _Kind.TAKEN:
            self._room += length
            self._flush()
        elif kind == _Kind.CLOSE:
            self._is_closed = True
            self._channels.by_number.pop(self._number, None)
        self._changed.set()
        self._changed = trio.Event()

    def _take(self, length: int) -> bytes:
        data = bytes(self._unread[:length])
        del self._unread[:length]
        self._taken += len(data)
        if self._taken >= _WINDOW // 4 and not self._is_closed:
            self._channels.put(self._number, _Kind.TAKEN, length=self._taken)
            self._taken = 0
        return data

    def _flush(self) -> None:
        while length := min(len(self._unsent), self._room, _LONGEST_FRAME):
            self._channels.put(self._number, _Kind.DATA, self._unsent[:length], length)
            del self._unsent[:length]
            self._room -= length


class Channels:
    """One end of a pipe. The hub's opens channels, and the machine's is told of each by `on_open`."""

    def __init__(self, pipe: trio.abc.Stream, on_open: Callable[[Channel], None] = Channel.close) -> None:
        self._pipe = pipe
        self._on_open = on_open
        self._numbers = itertools.count(1)
        self.by_number: dict[int, Channel] = {}
        # The windows bound this.
        self._outgoing = bytearray()
        self._has_outgoing = trio.Event()
        self._is_over = False
        self.heard_at = time.time()

    def open(self) -> Channel:
        number = next(self._numbers)
        channel = self.by_number[number] = Channel(self, number)
        self.put(number, _Kind.OPEN)
        if self._is_over:
            channel.close()
        return channel

    def put(self, number: int, kind: _Kind, data: bytes | bytearray = b"", length: int = 0) -> None:
        self._outgoing += _HEADER.pack(number, kind, length) + data
        self._has_outgoing.set()

    async def run(self, received: bytes = b"") -> bool:
        """Returns when the pipe closes, or with True when it falls silent."""
        is_silent = False
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._write, nursery.cancel_scope)
                is_silent = await self._read(bytearray(received))
                nursery.cancel_scope.cancel()
            return is_silent
        finally:
            self._is_over = True
            for channel in list(self.by_number.values()):
                channel.close()

    async def _write(self, running: trio.CancelScope) -> None:
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            while True:
                with trio.move_on_after(BEAT_SECONDS):
                    await self._has_outgoing.wait()
                data = self._outgoing or _HEADER.pack(0, _Kind.BEAT, 0)
                self._outgoing, self._has_outgoing = bytearray(), trio.Event()
                await self._pipe.send_all(data)
        running.cancel()

    async def _read(self, received: bytearray) -> bool:
        """Returns True if it ended in silence."""
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            while True:
                self._take_frames(received)
                with trio.move_on_after(SILENT_SECONDS) as silence:
                    data = await self._pipe.receive_some(1 << 18)
                if silence.cancelled_caught or not data:
                    return silence.cancelled_caught
                received += data
                self.heard_at = time.time()
        return False

    def _take_frames(self, received: bytearray) -> None:
        while len(received) >= _HEADER.size:
            number, kind, length = _HEADER.unpack_from(received)
            end = _HEADER.size + (length if kind == _Kind.DATA else 0)
            if not _Kind.OPEN <= kind <= _Kind.BEAT or end > _HEADER.size + _LONGEST_FRAME:
                # Something else has printed into the pipe.
                raise trio.BrokenResourceError
            if len(received) < end:
                return
            data = bytes(received[_HEADER.size : end])
            del received[:end]
            if kind == _Kind.OPEN:
                self.by_number[number] = Channel(self, number)
                self._on_open(self.by_number[number])
            elif channel := self.by_number.get(number):
                channel.on_frame(kind, length, data)
