"""The user's own Pi, connected through the installed extension."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.policy import WAKES_BETWEEN_REPLIES
from ...domain.scheduling.delegation import News, derived_id
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.team.record import Mail
from ...pi.messages import Record, mapping, parse, sequence, string
from ...workspace.checkouts import find_checkout
from ...workspace.runner import Git
from ..roster.participants import Member
from ..roster.registry import Roster
from ..workers.extension_link import Channel

# A dock need not follow every change at once.
_INTERVAL = 0.1


def guest_id(pi_session_id: object) -> str:
    return f"pi-{derived_id(pi_session_id)}"


class Guest:
    """Its own session file is its record of the news that it has had."""

    session: Session | None = None
    name = "the user's Pi"
    depth = 0

    def __init__(self, roster: Roster, channel: Channel, hello: Record) -> None:
        self._roster = roster
        self._channel = channel
        self._hello = hello
        self.environment = Environment(**mapping(hello.get("environment")))
        self.id = self.cwd = self.project = self.checkout = self._file = ""
        self.model: str | None = None
        self.in_team = False
        self.state = State.IDLE
        self.told: set[str] = set()
        # Whose worker had the file when this Pi opened it. From then on this Pi's copy is stale.
        self._owner: str | None = None
        self._wakes = 0

    async def serve(self, answer: Callable[[Member, Record], Awaitable[str]]) -> None:
        roster = self._roster
        try:
            await self._open(self._hello)
            roster.guests.append(self)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._push_status)
                await self._channel.serve(partial(answer, self), self._hear)
                nursery.cancel_scope.cancel()
        finally:
            with suppress(ValueError):
                roster.guests.remove(self)
            roster.guest_files.pop(self, None)
            roster.stir()

    async def _hear(self, lines: list[bytes]) -> None:
        for record in map(parse, lines):
            if record.get("type") == "board_opened":
                await self._open(record)
            elif record.get("type") == "board_busy":
                self.state = State.WORKING if record.get("busy") else State.IDLE
                self._roster.stir()

    async def _open(self, record: Record) -> None:
        roster, file = self._roster, string(record.get("file"))
        if file != self._file:
            path = str(Path(file).resolve())
            self._owner = next(
                (s.id for s in roster.active.values() if s.worker and s.conversation.file == path), None
            )
            roster.guest_files.pop(self, None)
            if file and self._owner is None:
                roster.guest_files[self] = path
        self._file, self.id = file, guest_id(record.get("id"))
        self.model, self.in_team = string(record.get("model")) or None, bool(record.get("member"))
        self.told |= set(map(string, sequence(record.get("told"))))
        self.cwd = self.project = self.checkout = str(Path(string(record.get("cwd"))).resolve())
        if self.in_team:
            with suppress(Refusal):
                if found := await trio.to_thread.run_sync(
                    find_checkout, Git(self.cwd, self.environment.variables)
                ):
                    self.project, self.checkout = found.repo, found.root
        roster.stir()

    @property
    def cancels_children(self) -> bool:
        # If it hung up, or the supervisor is going down, its children go on.
        return not (self._channel.closed or self._roster.services.closing)

    def _children(self) -> list[Session]:
        found = (self._roster.sessions.get(each) for each in self._roster.children_of.get(self.id, ()))
        return sorted(filter(None, found), key=lambda child: child.created_at)

    @property
    def batches(self) -> Mapping[str, Sequence[str]]:
        batches = defaultdict(list)
        for child in self._children():
            if child.family.lineage and child.family.lineage.batch:
                batches[child.family.lineage.batch].append(child.id)
        return batches

    async def delegated(self, batch: str, children: tuple[str, ...]) -> None:
        pass

    async def handed(self, call: str, tokens: tuple[str, ...]) -> None:
        self.told.update(tokens)

    async def tell(self, news: News, *, urgent: bool = False) -> None:
        if self._owner:
            raise Refusal("That Pi is blocked.")
        if not self.told.issuperset(news.tokens):
            self.told.update(news.tokens)
            self._channel.send(
                {"type": "board_news", "text": f"[agent-board] {news.text}", "told": news.tokens}
            )

    async def give_mail(self, mail: Mail, text: str, *, listening: bool) -> None:
        if self.state is State.IDLE:
            if not listening or self._wakes >= WAKES_BETWEEN_REPLIES:
                raise Refusal("That Pi is not taking mail.")
            self._wakes += 1
        await self.tell(News(text, (mail.key,)))

    def waiting(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def _status(self) -> Record:
        feed = self._roster.services.feed
        rows = [feed.rows[child.id] for child in self._children() if not child.archived]
        return {
            "type": "board_status",
            "running": feed.counts[State.WORKING] + feed.counts[State.QUEUED],
            "needsInput": feed.counts[State.NEEDS_INPUT],
            "file": self._file,
            "owner": self._owner,
            "children": [
                {"id": row.id, "name": row.name, "state": row.state, "summary": row.summary} for row in rows
            ],
        }

    async def _push_status(self) -> None:
        told: Record = {}
        while True:
            await self._roster.until(lambda: self._status() != told)  # noqa: B023
            told = self._status()
            self._channel.send(told)
            await trio.sleep(_INTERVAL)
