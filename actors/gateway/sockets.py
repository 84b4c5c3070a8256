"""The supervisor's two Unix sockets: one for clients, one for Pi extensions."""

import logging
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

import trio

from ...protocol.address import make_private

log = logging.getLogger(__name__)

Handler = Callable[[trio.SocketStream], Awaitable[None]]


class Endpoints:
    def __init__(self, runtime: Path, nursery: trio.Nursery) -> None:
        self.board = runtime / "board.sock"
        self.bridge = runtime / "bridge.sock"
        self._runtime = runtime
        self._nursery = nursery
        self._handlers: dict[Path, Handler] = {}
        self._listening: dict[Path, trio.CancelScope] = {}

    def open(self, board: Handler, bridge: Handler) -> None:
        self._handlers = {self.bridge: bridge, self.board: board}
        for path in self._handlers:
            self._listen(path)

    def repair(self) -> None:
        """A logout or a cleaner of temporary files can remove the sockets."""
        for path in self._handlers:
            if not path.exists():
                make_private(self._runtime)
                self._listening[path].cancel()
                self._listen(path)

    def close(self) -> None:
        for path in self._handlers:
            self._listening[path].cancel()
            path.unlink(missing_ok=True)
        self._handlers = {}

    def _listen(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(path))
        path.chmod(0o600)
        listener.listen(256)
        self._listening[path] = scope = trio.CancelScope()
        self._nursery.start_soon(self._accept, listener, self._handlers[path], scope)

    async def _accept(self, listener: socket.socket, handler: Handler, scope: trio.CancelScope) -> None:
        async def guarded(stream: trio.SocketStream) -> None:
            try:
                await handler(stream)
            except Exception:
                log.exception("A connection's task crashed")

        with scope:
            listeners = [trio.SocketListener(trio.socket.from_stdlib_socket(listener))]
            await trio.serve_listeners(guarded, listeners, handler_nursery=self._nursery)
