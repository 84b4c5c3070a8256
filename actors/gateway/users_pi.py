"""One of the user's own Pis, connected through the installed extension.

It shows the board's counts in its dock, and can delegate and be in a team as a row can. It has no row:
its own session file is its record of the news that it has had.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.policy import WAKES_BETWEEN_REPLIES
from ...domain.scheduling.delegation import News
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.team.record import Mail
from ...pi.messages import Record, parse, sequence, string
from ...workspace.checkouts import find_checkout
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from ..roster.participants import Participant, participant_id
from ..workers.extension_link import ExtensionLink

# A dock need not follow every change at once.
_INTERVAL = 0.1


class UsersPi:
    session: Session | None = None
    name = "the user's Pi"
    depth = 0

    def __init__(self, hub: Hub, link: ExtensionLink, hello: Record, environment: Environment) -> None:
        self._hub = hub
        self._link = link
        self._hello = hello
        self.environment = environment
        self.id = self.cwd = self.project = self.checkout = self._file = ""
        self.model: str | None = None
        self.in_team = False
        self.state = State.IDLE
        self.delivered_news: set[str] = set()
        # The row whose worker had the file when this Pi opened it. From then on this Pi's copy is stale.
        self._owner: str | None = None
        self._wakes = 0

    async def serve(self, answer: Callable[[Participant, Record], Awaitable[str]]) -> None:
        """Returns when Pi hangs up."""
        try:
            await self._note_open_session(self._hello)
            self._hub.participants.users_pis.append(self)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._push_status)
                await self._link.serve(partial(answer, self), self._hear)
                nursery.cancel_scope.cancel()
        finally:
            with suppress(ValueError):
                self._hub.participants.users_pis.remove(self)
            self._hub.reservations.hold(self, {})
            self._hub.directory.announce()

    @property
    def cancels_children(self) -> bool:
        # If it hung up, or the supervisor is going down, its children go on.
        return not (self._link.closed or self._hub.closing.is_set())

    @property
    def delegations(self) -> Mapping[str, Sequence[str]]:
        delegations = defaultdict(list)
        for child in self._children():
            if child.family.lineage and child.family.lineage.delegation_id:
                delegations[child.family.lineage.delegation_id].append(child.id)
        return delegations

    async def record_delegation(self, delegation_id: str, children: tuple[str, ...]) -> None:
        """Records nothing, as its children's rows say all that is needed."""

    async def record_returned_news(self, call: str, tokens: tuple[str, ...]) -> None:
        self.delivered_news.update(tokens)

    async def deliver(self, news: News, *, urgent: bool = False) -> None:
        if self._owner:
            raise Refusal("That Pi is blocked.", Code.WRONG_STATE)
        if not self.delivered_news.issuperset(news.tokens):
            self.delivered_news.update(news.tokens)
            self._link.send({"type": "board_news", "text": f"[agent-board] {news.text}", "told": news.tokens})

    async def deliver_mail(self, mail: Mail, text: str, *, listening: bool) -> None:
        if self.state is State.IDLE:
            if not listening or self._wakes >= WAKES_BETWEEN_REPLIES:
                raise Refusal("That Pi is not taking mail.", Code.WRONG_STATE)
            self._wakes += 1
        await self.deliver(News(text, (mail.key,)))

    def waiting(self, answer_from: str | None = None) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def _hear(self, lines: list[bytes]) -> None:
        for record in map(parse, lines):
            if record.get("type") == "board_opened":
                await self._note_open_session(record)
            elif record.get("type") == "board_busy":
                self.state = State.WORKING if record.get("busy") else State.IDLE
                self._hub.directory.announce()

    async def _note_open_session(self, record: Record) -> None:
        if (file := string(record.get("file"))) != self._file:
            self._take_file(file)
        self.id = participant_id(record.get("id"))
        self.model, self.in_team = string(record.get("model")) or None, bool(record.get("member"))
        self.delivered_news |= set(map(string, sequence(record.get("told"))))
        self.cwd = self.project = self.checkout = str(Path(string(record.get("cwd"))).resolve())
        if self.in_team:
            with suppress(Refusal):
                if found := await run_git(find_checkout, Git(self.cwd, self.environment.variables)):
                    self.project, self.checkout = found.repo, found.root
        self._hub.directory.announce()

    def _take_file(self, file: str) -> None:
        """Keeps the board's workers off a session file, unless one has it already."""
        path = str(Path(file).resolve())
        row = self._hub.directory.with_file(path)
        self._file, self._owner = (
            file,
            row.id if row and self._hub.directory.active.get(row.id, row).worker else None,
        )
        is_ours = file and self._owner is None
        self._hub.reservations.hold(
            self, {path: "Waiting for another Pi to close this session"} if is_ours else {}
        )

    def _children(self) -> list[Session]:
        found = map(self._hub.directory.sessions.get, self._hub.directory.children_of.get(self.id, ()))
        return sorted(filter(None, found), key=lambda child: child.created_at)

    def _status(self) -> Record:
        feed = self._hub.feed
        rows = [feed.rows[child.id] for child in self._children() if not child.archived]
        return {
            "type": "board_status",
            "running": feed.counts[State.WORKING] + feed.counts[State.QUEUED],
            "needsInput": feed.counts[State.NEEDS_INPUT],
            "ready": feed.ready,
            "failed": feed.counts[State.FAILED],
            "file": self._file,
            "owner": self._owner,
            "children": [
                {"id": row.id, "name": row.name, "state": row.state, "summary": row.summary} for row in rows
            ],
        }

    async def _push_status(self) -> None:
        sent: Record = {}
        while True:
            await self._hub.directory.changed.until(lambda: self._status() != sent)  # noqa: B023
            sent = self._status()
            self._link.send(sent)
            await trio.sleep(_INTERVAL)
