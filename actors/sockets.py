"""The supervisor's two Unix sockets: board.sock for clients, and bridge.sock for the extension in Pi."""

import logging
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import trio

from ..protocol.transport.address import make_private
from .kernel.supervision import Branch

log = logging.getLogger(__name__)

Handler = Callable[[trio.SocketStream], Awaitable[None]]


class Sockets:
    def __init__(self, runtime: Path, branch: Branch) -> None:
        self.board = runtime / "board.sock"
        self.bridge = runtime / "bridge.sock"
        self._runtime = runtime
        self._branch = branch
        self._handlers: dict[Path, Handler] = {}
        self._listening: dict[Path, trio.CancelScope] = {}

    def open(self, board: Handler, bridge: Handler) -> None:
        self._handlers = {self.bridge: bridge, self.board: board}
        for path in self._handlers:
            self._listen(path)

    def repair(self) -> None:
        """Makes the runtime folder and the sockets again, if a logout or a cleaner has removed them."""
        for path in self._handlers:
            if not path.exists():
                make_private(self._runtime)
                self._listening[path].cancel()
                self._listen(path)

    def close(self) -> None:
        """Takes no more connections. Those that are open go on."""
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
        self._branch.start(partial(self._accept, listener, self._handlers[path], scope), path.name)

    async def _accept(self, listener: socket.socket, handler: Handler, scope: trio.CancelScope) -> None:
        async def serve_alone(stream: trio.SocketStream) -> None:
            """Serves one connection, so that a crash ends only that. Its client connects again."""
            try:
                await handler(stream)
            except Exception:
                log.exception("A connection's task crashed")

        with scope:
            listeners = [trio.SocketListener(trio.socket.from_stdlib_socket(listener))]
            await trio.serve_listeners(serve_alone, listeners, handler_nursery=self._branch.nursery)
