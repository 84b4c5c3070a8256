"""The client that the verbs use. It blocks, which spares each verb the import of Trio."""

from __future__ import annotations

import json
import socket
import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from wsproto import ConnectionType, WSConnection, events

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ..request import Json, Request, Result
from ..watching import Hello, Watch
from .address import this_environment
from .frames import HANDSHAKE_SECONDS, Lost, check_protocol, encode, result_of
from .routes import Route

if TYPE_CHECKING:
    from ..rows import RowJson
    from ..watching import RowsFrame
    from .frames import GreetingFrame

# How often a request is sent before a supervisor that keeps dropping it is given up on.
_ATTEMPTS = 5


class Connection:
    """One WebSocket to the supervisor, with one request at a time. Raises `Lost` when it breaks."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._protocol = WSConnection(ConnectionType.CLIENT)
        self._events: deque[events.Event] = deque()
        self._asked = 0
        # Frames that came ahead of a response. Nothing is read except to find the one that a caller waits
        # for, so a client that falls behind holds up the supervisor's writes instead of growing this.
        self._pushed: deque[Json] = deque()

    def greet(self, environment: Environment) -> GreetingFrame:
        """Shakes hands, checks the protocol and sends `Hello`."""
        try:
            deadline = time.monotonic() + HANDSHAKE_SECONDS
            self._send(events.Request(host="agent-board", target="/"))
            greeting = cast("GreetingFrame", self._frame(deadline))
        except TimeoutError:
            raise Lost from None
        check_protocol(greeting)
        self.ask(Hello(environment))
        return greeting

    def close(self) -> None:
        self._socket.close()

    def ask(self, request: Request[Result]) -> Result:
        self._asked += 1
        self._send(events.TextMessage(encode(self._asked, request)))
        while (frame := self._frame(None)).get("id") != self._asked:
            self._pushed.append(frame)
        return cast(Result, result_of(frame))

    def pushed(self, deadline: float | None) -> Json:
        """Returns the next frame that is no response. Raises TimeoutError at the deadline."""
        return self._pushed.popleft() if self._pushed else self._frame(deadline)

    def _send(self, event: events.Event) -> None:
        try:
            self._socket.settimeout(None)
            self._socket.sendall(self._protocol.send(event))
        except OSError:
            raise Lost from None

    def _frame(self, deadline: float | None) -> Json:
        parts = []
        while True:
            while not self._events:
                self._socket.settimeout(None if deadline is None else max(deadline - time.monotonic(), 0.001))
                try:
                    data = self._socket.recv(1 << 18)
                except ConnectionError:
                    data = b""
                if not data:
                    raise Lost
                self._protocol.receive_data(data)
                self._events.extend(self._protocol.events())
            if isinstance(event := self._events.popleft(), events.CloseConnection):
                raise Lost
            if isinstance(event, events.TextMessage):
                parts.append(event.data)
                if event.message_finished:
                    return dict(json.loads("".join(parts)))


class Client:
    """Asks the supervisor, starting it and reconnecting as needed.

    Requests carry keys, so asking again after a lost connection does nothing twice.
    """

    def __init__(self, route: Route) -> None:
        self._route = route
        self.warnings: list[str] = []
        self._connection: Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def ask(self, request: Request[Result], *, reconnecting: bool = False) -> Result:
        """Returns the result, or raises the `Refusal`. When `reconnecting`, a stopped supervisor stays so."""
        for _ in range(_ATTEMPTS):
            try:
                if self._connection is None:
                    self._connection = Connection(self._route.connect(reconnecting=reconnecting))
                    self.warnings = self._connection.greet(this_environment())["warnings"]
                return self._connection.ask(request)
            except Lost:
                self.close()
        raise Refusal(
            f"The supervisor keeps dropping the connection, so this may or may not be done. "
            f"See {self._route.log_file}.",
            Code.UNREACHABLE,
        )

    def watch(self, request: Request[None], deadline: float | None = None) -> Iterator[RowsFrame]:
        """Yields each frame of changes. Raises TimeoutError at the deadline, a `time.monotonic` reading."""
        self.ask(request)
        while True:
            try:
                assert self._connection
                yield cast("RowsFrame", self._connection.pushed(deadline))
            except Lost:
                self.close()
                self.ask(request, reconnecting=True)

    def rows(self, *, archived: bool = False) -> list[RowJson]:
        """Returns every session in the board's order, and hangs up so that no more are pushed."""
        rows: dict[str, RowJson] = {}
        for frame in self.watch(Watch(archived=archived)):
            rows.update((row["id"], row) for row in frame["rows"])
            if frame["complete"]:
                break
        self.close()
        return list(rows.values())
