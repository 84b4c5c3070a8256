"""One repository's team: its cards, its path claims and its mail. Stored whole, as one record."""

from typing import Any, Literal, get_args

from attrs import Factory, define, frozen

from ..errors import Refusal
from ..policy import ASKS_OF_LEAD

Lane = Literal["backlog", "plan", "execute", "review", "done"]
LANES: tuple[Lane, ...] = get_args(Lane)
# Who acts, where it is no session.
USER = "user"


@define
class Card:
    number: int
    title: str
    plan_file: str
    lane: Lane = "backlog"
    holder: str | None = None
    offered_to: str | None = None
    # Recorded, and in the plan lane awaiting its signature.
    plan: str | None = None
    # The lead's or the reviewer's last word.
    note: str | None = None
    # `card start` carries it through the phases.
    guided: bool = False
    check: str | None = None
    # Counts its moves, to give each letter and reviewer an id of its own.
    moves: int = 0
    # What its plan file said when a plan was last recorded.
    file_text: str | None = None
    # How often a session was asked to sign it, since the user last signed or rejected it.
    asks: int = 0
    fixes: int = 0
    reviewer: str | None = None
    # A verdict is on one diff. These are its digest, and how many runs holder and reviewer had then ended.
    reviewed: str | None = None
    reviewed_after: int | None = None
    judged_after: int | None = None
    verdict: Literal["PASS", "NEEDS_FIX", "none"] | None = None

    @property
    def awaits(self) -> Literal["approve", "review"] | None:
        if self.lane == "plan" and self.plan is not None:
            return "approve"
        return "review" if self.lane == "review" and (self.verdict or not self.guided) else None


@frozen
class Letter:
    """A card's word to a member. It is stored with the move that caused it, and then handed over."""

    key: str
    to: str
    text: str


@frozen
class Mail:
    key: str
    sender: str
    to: str
    text: str
    sent_at: float


@define
class Team:
    repo: str
    cards: list[Card] = Factory(list)
    lead: str = USER
    # The lead is a session that is not running, and no letter will wake it.
    lead_rests: bool = False
    limits: dict[str, int] = Factory(dict)
    # Each claimed repo-relative path's holder.
    claims: dict[str, str] = Factory(dict)
    letters: list[Letter] = Factory(list)
    # Unread only.
    mail: list[Mail] = Factory(list)
    listeners: list[str] = Factory(list)
    # Recent requests' keys, each with the card that it concerned, so that a repeat only gets its answer.
    answered: dict[str, int | None] = Factory(dict)

    def card(self, number: int | None) -> Card:
        if number is None:
            raise Refusal("Say which card, by its number.")
        if not 1 <= number <= len(self.cards):
            raise Refusal(f"There is no card {number} in {self.repo}. See `agent-board card list`.")
        return self.cards[number - 1]

    def lead_may_sign(self, card: Card) -> bool:
        """Not for ever, or a lead that rejects and a holder that tries again would never stop."""
        return self.lead not in (USER, card.holder) and card.asks <= ASKS_OF_LEAD

    def signer(self, card: Card) -> str:
        """Whom it waits for."""
        return self.lead if self.lead_may_sign(card) and not self.lead_rests else USER


def card_json(team: Team, card: Card, *, texts: bool = True) -> dict[str, Any]:
    """A list leaves out the long `texts`."""
    names = ["number", "title", "lane", "holder", "offered_to", "plan_file", "reviewer", "verdict", "awaits"]
    names += ["plan", "note"] if texts else []
    return {name: getattr(card, name) for name in names} | {"signer": team.signer(card), "repo": team.repo}


@frozen
class TeamRequest:
    """The same for the verbs, the board and the `board_team` tool."""

    action: str
    card: int | None = None
    member: str | None = None
    text: str | None = None
    paths: tuple[str, ...] = ()
    force: bool = False
    key: str | None = None
