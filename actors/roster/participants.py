"""Whoever can delegate or be in a team: a session on the board, or one of the user's own Pis."""

import os
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Protocol

from attrs import Factory, define

from ...domain.environment import Environment
from ...domain.errors import Code, Refusal
from ...domain.ids import derived_id
from ...domain.scheduling.delegation import News
from ...domain.session.model_choice import chosen_model
from ...domain.session.news_and_mail import Delegated, MailArrived, NewsArrived, NewsReturned, WaitsForOthers
from ...domain.session.parts.family import USERS_PI_PREFIX
from ...domain.session.record import Session
from ...domain.session.state import State
from ...domain.team.record import Mail
from ...domain.team.vocabulary import USER
from ..environments import SessionEnvironments
from .directory import Directory
from .router import Router


class Participant(Protocol):
    id: str
    name: str
    cwd: str
    project: str
    checkout: str
    model: str | None
    in_team: bool
    # How many delegations lie between it and a person.
    depth: int

    @property
    def session(self) -> Session | None:
        """Its row. The user's own Pi has none."""

    @property
    def state(self) -> State: ...
    @property
    def environment(self) -> Environment: ...

    @property
    def delegations(self) -> Mapping[str, Sequence[str]]:
        """The ids of its children, by delegation."""

    @property
    def delivered_news(self) -> Collection[str]:
        """The tokens of the results, letters and mail that it has been given."""

    @property
    def cancels_children(self) -> bool:
        """True if a cancelled tool call means that a person pressed Esc, not that Pi is being replaced."""

    async def record_delegation(self, delegation_id: str, children: tuple[str, ...]) -> None: ...

    async def record_returned_news(self, call: str, tokens: tuple[str, ...]) -> None:
        """Notes that this news is going to it as the result of a tool call."""

    async def deliver(self, news: News, *, urgent: bool = False) -> None:
        """Gives it news as a message, or refuses for now. Urgent news wakes it even if it failed."""

    async def deliver_mail(self, mail: Mail, text: str, *, listening: bool) -> None:
        """Gives it mail as a message, or refuses for now."""

    def waiting(self, answer_from: str | None = None) -> AbstractAsyncContextManager[None]:
        """Gives up its slot while it waits for children or for an answer, and queues for one afterwards."""


@define(eq=False, slots=False)
class Participants:
    """Finds a participant by its id."""

    _directory: Directory
    _router: Router
    _environments: SessionEnvironments
    # The gateway keeps this list of those that are connected.
    users_pis: list[Participant] = Factory(list)

    def get(self, participant_id: str) -> Participant | None:
        if session := self._directory.sessions.get(participant_id):
            return self.of(session)
        return next((pi for pi in self.users_pis if pi.id == participant_id), None)

    def of(self, session: Session) -> "SessionParticipant":
        return SessionParticipant(session, self._directory, self._router, self._environments)


class SessionParticipant:
    """A session on the board as a `Participant`. What it has been told is stored with its row."""

    cancels_children = False

    def __init__(
        self, session: Session, directory: Directory, router: Router, environments: SessionEnvironments
    ) -> None:
        self._as_found = session
        self._directory = directory
        self._router = router
        self._environments = environments
        self.id = session.id
        self.name = session.name
        self.cwd = session.work.cwd
        self.project = session.work.project
        self.checkout = session.work.checkout or session.work.cwd
        self.model = chosen_model(session)
        self.in_team = session.launch.team and session.open
        self.depth = session.family.lineage.depth if session.family.lineage else 0

    @property
    def session(self) -> Session:
        return self._directory.sessions.get(self.id, self._as_found)

    @property
    def state(self) -> State:
        return self.session.state

    @property
    def environment(self) -> Environment:
        return self._environments.of(self.id)

    @property
    def delegations(self) -> Mapping[str, Sequence[str]]:
        return self.session.family.delegations

    @property
    def delivered_news(self) -> Collection[str]:
        family = self.session.family
        return {*family.delivered_news, *(token for _, token in family.unrecorded_news)}

    async def record_delegation(self, delegation_id: str, children: tuple[str, ...]) -> None:
        await self._router.ask(self.id, Delegated(delegation_id, children))

    async def record_returned_news(self, call: str, tokens: tuple[str, ...]) -> None:
        await self._router.ask(self.id, NewsReturned(call, tokens))

    async def deliver(self, news: News, *, urgent: bool = False) -> None:
        await self._router.ask(self.id, NewsArrived(news.text, news.tokens, urgent))

    async def deliver_mail(self, mail: Mail, text: str, *, listening: bool) -> None:
        arrival = MailArrived(mail.key, text, listening, mail.sender == USER, mail.is_question)
        await self._router.ask(self.id, arrival)

    @asynccontextmanager
    async def waiting(self, answer_from: str | None = None) -> AsyncIterator[None]:
        await self._router.ask(self.id, WaitsForOthers(True, answer_from))
        try:
            yield
        except BaseException:
            await self._router.tell(self.id, WaitsForOthers(False, answer_from))
            raise
        await self._router.ask(self.id, WaitsForOthers(False, answer_from))
        await self._directory.changed.until(lambda: self.session.state is not State.QUEUED)


def real_path(folder: str, path: str) -> Path:
    """Returns a path that a participant gave as an absolute one, with its symlinks followed."""
    if "\0" in path:
        raise Refusal("A path can't hold a NUL character. Take it out.", Code.INVALID)
    # Unlike Path.resolve, this bears a loop of symlinks.
    return Path(os.path.realpath(Path(folder, path)))


def relative_path(participant: Participant, path: Path) -> str | None:
    """Returns a real path as the participant's repository knows it, or None if it lies outside."""
    roots = (root for root in (participant.checkout, participant.project) if path.is_relative_to(root))
    return next((str(path.relative_to(root)) for root in roots), None)


def participant_id(pi_session_id: object) -> str:
    """Returns the id under which the board knows the Pi that has this session open."""
    return USERS_PI_PREFIX + derived_id(pi_session_id)
