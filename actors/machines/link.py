"""The hub's end of a link: it asks a machine's supervisor as a client would, over the channels of a pipe.

A channel begins with a line of JSON whose `type` says what it is for. gateway/links.py is the other end.
"""

import itertools
import json
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import cast

import trio

from ...domain.errors import Code, Refusal
from ...pi.messages import encode
from ...protocol.links import LinkGreeting
from ...protocol.request import Json, Request, Result
from ...protocol.transport import frames
from ...protocol.transport.channels import Channel, Channels
from ...workspace.carrying.parcels import read_archive, write_archive
from ..kernel.mailbox import Envelope
from .pipes import Unreachable


class Line:
    """A channel for requests, with the frames of a client's connection as lines."""

    def __init__(self, machine: str, channel: Channel, on_push: Callable[[Json], None]) -> None:
        self._machine = machine
        self._channel = channel
        self._on_push = on_push
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Envelope[None]] = {}

    async def read(self) -> None:
        try:
            while line := await self._channel.receive_line():
                frame = json.loads(line)
                if "id" not in frame:
                    self._on_push(frame)
                elif waiting := self._waiting.get(frame["id"]):
                    waiting.answer(frame)
        finally:
            self.close()
            for waiting in self._waiting.values():
                waiting.answer(_broken(self._machine))

    def close(self) -> None:
        self._channel.close()

    async def ask(self, request: Request[Result]) -> Result:
        """Returns the result, after any rows that the request has changed."""
        number = next(self._numbers)
        waiting = self._waiting[number] = Envelope(None)
        try:
            self._channel.send_soon(f"{frames.encode(number, request)}\n".encode())
            return cast(Result, frames.result_of(await waiting.result()))
        except trio.BrokenResourceError:
            raise _broken(self._machine) from None
        finally:
            del self._waiting[number]


class Link:
    """Whatever is asked of one raises `Unreachable` once it has broken."""

    def __init__(
        self,
        machine: str,
        channels: Channels,
        greeting: LinkGreeting,
        nursery: trio.Nursery,
        on_push: Callable[[Json], None],
    ) -> None:
        self.machine = machine
        self.greeting = greeting
        self._channels = channels
        self._nursery = nursery
        self.ask = self.open_line(on_push).ask

    def open(self, hello: Json) -> Channel:
        channel = self._channels.open()
        try:
            channel.send_soon(encode(hello))
        except trio.BrokenResourceError:
            raise _broken(self.machine) from None
        return channel

    def open_line(self, on_push: Callable[[Json], None] = lambda _: None) -> Line:
        """Returns a connection of its own, for requests that depend on earlier ones."""
        line = Line(self.machine, self.open({"type": "requests"}), on_push)
        self._nursery.start_soon(line.read)
        return line

    async def send(self, request: Request[None], parcel: Path) -> None:
        async with self._transfer(request, "give") as channel:
            await send_parcel(channel, parcel)
            await self._outcome(channel)

    async def fetch(self, request: Request[None], parcel: Path) -> None:
        """Fills an empty folder with the parcel that the request takes."""
        async with self._transfer(request, "take") as channel:
            await self._outcome(channel)
            await receive_parcel(channel, parcel)

    @asynccontextmanager
    async def _transfer(self, request: Request[None], direction: str) -> AsyncIterator[Channel]:
        with closing(self.open({"type": direction, **json.loads(frames.encode(0, request))})) as channel:
            try:
                yield channel
            except trio.BrokenResourceError:
                raise _broken(self.machine) from None

    async def _outcome(self, channel: Channel) -> None:
        if not (line := await channel.receive_line()):
            raise trio.BrokenResourceError
        try:
            frames.result_of(json.loads(line))
        except Refusal as refusal:
            if refusal.code in (Code.STORE_FAILED, Code.GIT_FAILED):
                raise Refusal(f"On {self.machine}: {refusal}", refusal.code, **refusal.details) from None
            raise


def _broken(machine: str) -> Unreachable:
    return Unreachable(machine, "the link broke")


async def send_parcel(channel: Channel, parcel: Path) -> None:
    """Sends a folder as its size on a line, and an archive."""
    with tempfile.TemporaryFile(dir=parcel.parent) as file:
        await trio.to_thread.run_sync(write_archive, parcel, file)
        await channel.send_all(b"%d\n" % file.tell())
        file.seek(0)
        while data := file.read(1 << 18):
            await channel.send_all(data)


async def receive_parcel(channel: Channel, parcel: Path) -> None:
    """A full disk is raised only once all has been read, so that the sender can be told."""
    size, fault = int(await channel.receive_line() or -1), None
    with tempfile.TemporaryFile(dir=parcel.parent, buffering=0) as file:
        while size:
            if size < 0 or not (data := await channel.receive_some(size)):
                raise trio.BrokenResourceError
            size -= len(data)
            try:
                while data and not fault:
                    data = data[file.write(data) :]
            except OSError as error:
                fault = error
        if fault:
            raise fault
        file.seek(0)
        await trio.to_thread.run_sync(read_archive, file, parcel)
