"""Every team as it was last stored, for any actor to read. Only a team's own actor saves it."""

from collections.abc import Callable, Mapping
from typing import Any

import cattrs
import trio

from ...domain.codec import strict_converter
from ...domain.errors import Code, Refusal
from ...domain.team.record import Team
from ...protocol.request import Json
from ..kernel.broadcast import Broadcast
from ..persister import Persister
from .results import card_json

_converter = strict_converter()
# A team's key in the store is this, followed by its repository's path.
_PREFIX = "team/"


class TeamRecords:
    def __init__(
        self, stored: Mapping[str, Any], persister: Persister, publish_cards: Callable[[list[Json]], None]
    ) -> None:
        self._persister = persister
        self._publish_cards = publish_cards
        self.by_repo: dict[str, Team] = {}
        self.changed = Broadcast()
        # The repositories whose records can't be read. Those are never written over.
        self._damaged: list[str] = []
        for key, value in stored.items():
            if key.startswith(_PREFIX):
                self._load(key.removeprefix(_PREFIX), value)
        self._publish()

    @property
    def warnings(self) -> list[str]:
        return [_damage(repo) for repo in self._damaged]

    def require_readable(self, repo: str) -> None:
        if repo in self._damaged:
            raise Refusal(f"{_damage(repo)} Restore board.db from a backup.", Code.STORE_FAILED)

    def get(self, repo: str) -> Team:
        """Returns a repository's team, which is empty if it was never stored. Change only a draft of it."""
        return self.by_repo.get(repo) or Team(repo)

    async def save(self, team: Team) -> None:
        """Stores the team and then shows it to clients, or refuses and does neither."""
        # The write would go ahead in spite of a cancellation, and leave this copy behind the store's.
        with trio.CancelScope(shield=True):
            await self._persister.save_records({_PREFIX + team.repo: _converter.unstructure(team)})
        self.by_repo[team.repo] = team
        self._publish()
        self.changed.announce()

    def _load(self, repo: str, value: Any) -> None:
        try:
            self.by_repo[repo] = _converter.structure(value, Team)
        except (cattrs.BaseValidationError, TypeError):
            self._damaged.append(repo)

    def _publish(self) -> None:
        teams = self.by_repo.values()
        self._publish_cards([dict(card_json(team, card)) for team in teams for card in team.cards])


def _damage(repo: str) -> str:
    return f"The cards of {repo} are damaged in the store."
