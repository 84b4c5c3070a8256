"""Whoever can delegate or be in a team: a row, or the user's own Pi."""

import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ...domain.environment import Environment
from ...domain.errors import Refusal
from ...domain.scheduling.delegation import News
from ...domain.session import events
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.team.record import USER, Mail

if TYPE_CHECKING:
    from .registry import Roster


class Member(Protocol):
    id: str

    @property
    def cancels_children(self) -> bool:
        """A cancelled call means that a person pressed Esc, not that a worker is being replaced."""

    @property
    def session(self) -> Session | None: ...
    @property
    def name(self) -> str: ...
    @property
    def state(self) -> State: ...
    @property
    def in_team(self) -> bool: ...
    @property
    def cwd(self) -> str: ...
    @property
    def project(self) -> str: ...
    @property
    def checkout(self) -> str: ...
    @property
    def model(self) -> str | None: ...
    @property
    def depth(self) -> int: ...
    @property
    def environment(self) -> Environment: ...
    @property
    def batches(self) -> Mapping[str, Sequence[str]]: ...
    @property
    def told(self) -> Collection[str]: ...

    async def delegated(self, batch: str, children: tuple[str, ...]) -> None: ...
    async def handed(self, call: str, tokens: tuple[str, ...]) -> None: ...
    async def tell(self, news: News, *, urgent: bool = False) -> None:
        """Raises Refusal if it can't be told now."""

    async def give_mail(self, mail: Mail, text: str, *, listening: bool) -> None:
        """Raises Refusal if it takes no mail now."""

    def waiting(self) -> AbstractAsyncContextManager[None]: ...


def real_path(folder: str, path: str) -> Path:
    if "\0" in path:
        raise Refusal("A path can't hold a NUL character. Take it out.")
    # Unlike Path.resolve, this bears a loop of symlinks.
    return Path(os.path.realpath(Path(folder, path)))


def relative_path(member: Member, path: Path) -> str | None:
    """A real path as its repository knows it; None is outside."""
    roots = (root for root in (member.checkout, member.project) if path.is_relative_to(root))
    return next((str(path.relative_to(root)) for root in roots), None)


class RowMember:
    cancels_children = False

    def __init__(self, roster: "Roster", session_id: str) -> None:
        self._roster = roster
        self.id = session_id
        self._last = session = roster.sessions[session_id]
        self.cwd, self.project, self.checkout = (
            session.work.cwd,
            session.work.project,
            session.work.checkout or session.work.cwd,
        )
        self.model, self.depth = (
            session.conversation.model,
            session.family.lineage.depth if session.family.lineage else 0,
        )
        self.name, self.in_team = session.name, session.launch.team and session.open

    @property
    def session(self) -> Session:
        return self._roster.sessions.get(self.id, self._last)

    @property
    def state(self) -> State:
        return self.session.state

    @property
    def environment(self) -> Environment:
        return self._roster.services.environment_of(self.id)

    @property
    def batches(self) -> Mapping[str, Sequence[str]]:
        return self.session.family.batches

    @property
    def told(self) -> Collection[str]:
        return {
            *self.session.family.delivered_news,
            *(token for _, token in self.session.family.unrecorded_news),
        }

    async def delegated(self, batch: str, children: tuple[str, ...]) -> None:
        await self._roster.ask(self.session, events.Delegated(batch, children))

    async def handed(self, call: str, tokens: tuple[str, ...]) -> None:
        await self._roster.ask(self.session, events.NewsReturned(call, tokens))

    async def tell(self, news: News, *, urgent: bool = False) -> None:
        await self._roster.ask(self.session, events.NewsArrived(news.text, news.tokens, urgent))

    async def give_mail(self, mail: Mail, text: str, *, listening: bool) -> None:
        await self._roster.ask(
            self.session, events.MailArrived(mail.key, text, listening, mail.sender == USER)
        )

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        await self._roster.ask(self.session, events.Waiting(True))
        try:
            yield
        except BaseException:
            self._roster.post(self.id, events.Waiting(False))
            raise
        await self._roster.ask(self.session, events.Waiting(False))
        await self._roster.until(lambda: self.session.state is not State.QUEUED)
