"""The requests about a repository's team: its cards, mail and claims."""

from attrs import frozen

from ...domain.team.record import TeamRequest
from ..results import (
    StartedCardJson,
    TeamResult,
)
from .base import Request


@frozen
class Teamwork(Request[TeamResult]):
    """Acts on the team of the repository that `cwd` is in. Clients build it with team_actions.py."""

    cwd: str
    request: TeamRequest


@frozen
class StartCard(Request[StartedCardJson]):
    """Dispatches a session with this `id` to hold a card and carry it through its phases."""

    cwd: str
    card: int
    id: str
    check: str | None = None
    model: str | None = None
    thinking: str | None = None
    trust: bool = False
