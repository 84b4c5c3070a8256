"""A connection to bridge.sock, from our Pi extension or from a terminal that attaches.

Both sides write JSON Lines, and the peer's first line says who it is. A `board_call` from the peer is
answered with a `board_result` of the same id, unless a `board_cancel` withdraws it first.
"""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from ...domain.errors import Refusal
from ...pi import rpc
from ...pi.decoder import Lines
from ...pi.messages import Record, encode, parse, string

log = logging.getLogger(__name__)

# A peer that leaves this many records unread is hung up on.
_BACKLOG = 2000
# A call that finds this many unanswered is refused.
_CALLS_AT_ONCE = 256

# What a stream raises once either end has closed it.
CLOSED = (trio.BrokenResourceError, trio.ClosedResourceError)
# Takes a call and returns the text of its result, or raises a `Refusal`.
Answerer = Callable[[Record], Awaitable[str]]


class ExtensionLink:
    def __init__(self, stream: trio.abc.Stream) -> None:
        self.stream = stream
        self._lines = Lines()
        self._unread: list[bytes] = []
        self._outgoing, self._to_write = trio.open_memory_channel[Record](_BACKLOG)
        self.closed = False
        self._connected = trio.CancelScope()
        # The calls that are being answered, by their ids.
        self._calls: dict[str, trio.CancelScope] = {}

    async def hello(self) -> Record:
        """Returns the peer's first record, or an empty one if it hangs up first."""
        with suppress(*CLOSED):
            while not self._unread and (chunk := await self.stream.receive_some()):
                self._unread = self._lines.feed(bytes(chunk))
        return parse(self._unread.pop(0)) if self._unread else {}

    @property
    def backlog(self) -> int:
        """The number of records that are waiting to be written."""
        return self._outgoing.statistics().current_buffer_used

    def send(self, record: Record) -> None:
        """Queues a record without waiting. If the queue is full, the connection is dropped."""
        try:
            self._outgoing.send_nowait(record)
        except trio.WouldBlock:
            self._connected.cancel()

    async def serve(self, answer: Answerer | None, pass_on: Callable[[list[bytes]], Awaitable[None]]) -> None:
        """Runs the connection until it ends. Calls go to `answer`, and all other lines to `pass_on`."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(write_records, self._to_write, self.stream)
            with self._connected, suppress(*CLOSED):
                while True:
                    others = self._unread
                    if answer:
                        others = [line for line in others if not self._take_call(line, answer, nursery)]
                    await pass_on(others)
                    if not (chunk := await self.stream.receive_some()):
                        break
                    self._unread = self._lines.feed(bytes(chunk))
            self.closed = True
            nursery.cancel_scope.cancel()

    def _take_call(self, line: bytes, answer: Answerer, nursery: trio.Nursery) -> bool:
        """Starts or cancels a call if that is what the line asks for, and returns whether it was."""
        # Other lines can be huge, and are parsed by whoever they are passed on to.
        record = parse(line) if line.startswith(b'{"type":"board_ca') else {}
        call_id = string(record.get("id"))
        # A question is passed on to the session, as it must outlive this connection.
        if record.get("type") == "board_call" and record.get("name") != "ask":
            if len(self._calls) >= _CALLS_AT_ONCE:
                self.send(rpc.call_result(record, error="Too many calls are waiting. Let some finish."))
            elif call_id in self._calls:
                self.send(rpc.call_result(record, error="A call with that id is waiting. Use a new id."))
            else:
                self._calls[call_id] = trio.CancelScope()
                nursery.start_soon(self._answer, record, answer)
            return True
        if record.get("type") == "board_cancel" and call_id in self._calls:
            self._calls[call_id].cancel()
            return True
        return False

    async def _answer(self, call: Record, answer: Answerer) -> None:
        try:
            with self._calls[string(call.get("id"))]:
                self.send(rpc.call_result(call, text=await answer(call)))
        except Refusal as refusal:
            self.send(rpc.call_result(call, error=str(refusal)))
        except Exception:
            log.exception("A call from an extension crashed")
            self.send(rpc.call_result(call, error="The agent board had an internal error."))
        finally:
            del self._calls[string(call.get("id"))]


async def write_records(records: trio.MemoryReceiveChannel[Record], stream: trio.abc.SendStream) -> None:
    """Writes each record to the stream as a line, until either is closed."""
    with suppress(*CLOSED):
        async for record in records:
            await stream.send_all(encode(record))
