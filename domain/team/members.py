"""What a team's rules know of the sessions and of the user's own Pis, as they stand at one moment."""

from collections.abc import Collection, Mapping, Sequence
from typing import Self

from attrs import frozen

from ..session.parts.family import USERS_PI_PREFIX
from ..session.record import Session
from ..session.state import State
from .vocabulary import USER


@frozen
class Member:
    """Anyone who can hold a card or a claim, or get mail, whether or not they have joined a team yet."""

    id: str
    name: str
    project: str
    checkout: str
    state: State
    in_team: bool
    # Among these are the keys of the letters and mail that it has been given.
    delivered_news: Collection[str]
    # The user's own Pi has no row.
    session: Session | None = None

    @classmethod
    def of(cls, session: Session) -> Self:
        work, in_team = session.work, session.launch.team and session.open
        checkout, news = work.checkout or work.cwd, session.family.delivered_news
        return cls(session.id, session.name, work.project, checkout, session.state, in_team, news, session)

    @property
    def is_running(self) -> bool:
        return bool(self.session.run) if self.session else self.state is State.WORKING


@frozen
class Members:
    sessions: Mapping[str, Session]
    # Those that are connected.
    users_pis: Sequence[Member] = ()

    def get(self, member_id: str | None) -> Member | None:
        if session := self.sessions.get(member_id or ""):
            return Member.of(session)
        return next((pi for pi in self.users_pis if pi.id == member_id), None)

    def of_project(self, repo: str) -> list[Member]:
        rows = [Member.of(session) for session in self.sessions.values() if session.work.project == repo]
        return [*rows, *(pi for pi in self.users_pis if pi.project == repo)]

    def is_gone(self, member_id: str) -> bool:
        """Returns True for a session that is deleted or purged. The user's own Pi may always come back."""
        if member_id == USER or member_id.startswith(USERS_PI_PREFIX):
            return False
        return member_id not in self.sessions or self.sessions[member_id].archived

    def can_hold_claims(self, member_id: str) -> bool:
        member = self.get(member_id)
        return member is not None and (member.session is None or member.session.open)

    def has_had(self, member_id: str, key: str) -> bool:
        """Returns whether the member has been given the letter or mail with this key."""
        member = self.get(member_id)
        return member is not None and key in member.delivered_news
