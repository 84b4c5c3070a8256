"""A second in-process supervisor, as a machine of a `Tree`. A pair of memory streams is their pipe."""

from contextlib import asynccontextmanager
from dataclasses import asdict

import trio
from agent_board.actors.gateway.hubs import Hubs
from agent_board.actors.machines import links
from agent_board.actors.machines.pipes import Pipe, Unreachable
from agent_board.pi.messages import parse
from trio.testing import memory_stream_pair

from .tree import Tree


@asynccontextmanager
async def linked_trees(hub, nursery, monkeypatch, *names, settings=""):
    """Yields a machine for each name, once all are linked. They share the hub's scripted Pi."""
    machines = [LinkedTree(hub, nursery, monkeypatch, name) for name in names]
    try:
        for machine in machines:
            machine.pi = hub.pi
            await machine.start()
        hub.configure(
            settings + "".join(f'\n[machines.{name}]\nssh = "{name}"\n{settings}' for name in names)
        )
        known = hub.parts.machines.links.by_name
        await hub.clock.until(lambda: all(name in known and known[name].link for name in names))
        yield machines
    finally:
        with trio.CancelScope(shield=True):
            for machine in machines:
                await machine.close()


class LinkedTree(Tree):
    def __init__(self, hub, nursery, monkeypatch, name="box"):
        super().__init__(hub.home / name, nursery, hub.clock)
        self.name, self._open_others = name, links.open_pipe
        self.is_cut, self._ends, self._hubs = False, [], {}
        monkeypatch.setattr(
            links,
            "open_pipe",
            lambda to, shell, *how: (self._open_pipe if name in (to, *shell) else self._open_others)(
                to, shell, *how
            ),
        )

    def cut(self):
        """Breaks the link, and lets none be made until `is_cut` is cleared."""
        self.is_cut = True
        for end in self._ends:
            end.send_stream.close()
            end.receive_stream.close()

    @asynccontextmanager
    async def _open_pipe(self, name, _shell, _environment):
        if self.is_cut or self.supervisor is None or self.farewell or not self.parts.recovered.is_set():
            raise Unreachable(name, "it is off")
        near, far = self._ends = memory_stream_pair()
        parts, box = self.parts, self
        hubs = self._hubs.setdefault(parts, Hubs(parts))

        class MemoryPipe(Pipe):
            async def greet(self, hello, _on_install):
                async def serve():
                    async with far:
                        await hubs.serve(far, hello | {"environment": asdict(box.environment)})

                parts.branches["requests"].start(serve)
                try:
                    return parse(await self._line())
                except (trio.BrokenResourceError, trio.ClosedResourceError):
                    raise Unreachable(name, "it is off") from None

            def last_words(self):
                return "the link was closed"

        async with near:
            yield MemoryPipe(name, near, None)
