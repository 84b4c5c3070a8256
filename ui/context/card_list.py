"""The cards of every repository, as the supervisor last sent them."""

from ...domain.team.vocabulary import LANES, USER
from ...protocol.teams import CardJson


def awaits_user(card: CardJson) -> bool:
    """Returns whether a card waits for the user's own signature."""
    return bool(card["awaits"]) and card["signer"] == USER


class CardList:
    def __init__(self) -> None:
        self.all: list[CardJson] = []

    @property
    def to_sign(self) -> list[CardJson]:
        return [card for card in self.all if awaits_user(card)]

    def in_repository(self, repository: str) -> list[CardJson]:
        """Returns a repository's cards, lane by lane."""
        cards = (card for card in self.all if card["repo"] == repository)
        return sorted(cards, key=lambda card: (LANES.index(card["lane"]), card["number"]))
