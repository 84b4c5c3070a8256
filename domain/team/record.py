"""One repository's team: its cards, its path claims and its mail. It is stored whole, as one record.

A new field needs a default, so that the records of earlier versions still open.
"""

from copy import copy
from typing import Literal, Self

from attrs import Factory, define, evolve, frozen

from ..errors import Code, Refusal
from ..policy import ASKS_OF_LEAD
from .vocabulary import USER, Lane

CardVerdict = Literal["PASS", "NEEDS_FIX", "none"]


@frozen
class Starting:
    """Marks a card that `card start` has given to a holder which may not exist yet."""

    # Whom the card was offered to before, in case the start has to be undone.
    offered_to: str | None = None


@define
class Card:
    number: int
    title: str
    plan_file: str
    lane: Lane = "backlog"
    holder: str | None = None
    offered_to: str | None = None
    # Those who held it and handed it on. Some of its work is theirs, so they are treated as its authors too.
    earlier_holders: tuple[str, ...] = ()
    # The plan as it was recorded. In the plan lane, a card that has one awaits its first signature.
    plan: str | None = None
    # The lead's or the reviewer's last word.
    note: str | None = None
    # It was begun with `card start`, so the team's actor carries it through its phases.
    guided: bool = False
    starting: Starting | None = None
    # The command that its holder's work is checked with.
    check: str | None = None
    # Counts its moves, to give each letter an id of its own.
    moves: int = 0
    # What its plan file said when a plan was last recorded.
    file_text: str | None = None
    # How often a session was asked to sign it, since the user last signed or rejected it.
    asks: int = 0
    reviewer: str | None = None
    verdict: CardVerdict | None = None
    # For a verdict that was given before its holder's row had those: how many runs the holder had ended.
    reviewed_after: int | None = None

    @property
    def authors(self) -> tuple[str | None, ...]:
        return (self.holder, *self.earlier_holders)

    @property
    def loss_key_prefix(self) -> str:
        """How the key of each mail begins that tells a member that it no longer holds this card."""
        return f"mail-card{self.number}."

    @property
    def awaits(self) -> Literal["approve", "review"] | None:
        """The signature that it is ready for, by the name of the action that gives it."""
        if self.lane == "plan" and self.plan is not None:
            return "approve"
        return "review" if self.lane == "review" and (self.verdict or not self.guided) else None


@frozen
class Letter:
    """Tells a member of a card's move. It is stored with the move that caused it, and then handed over."""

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
    is_question: bool = False


@frozen
class MemberQuestion:
    """A question to a member, whose answer the asker waits for. It ends with an `answer` or a `failure`."""

    key: str
    asker: str
    to: str
    text: str
    asked_at: float
    deadline: float
    answer: str | None = None
    # Why there will be no answer, and whether that is because the deadline has passed.
    failure: str | None = None
    is_overdue: bool = False

    @property
    def is_open(self) -> bool:
        return self.answer is None and self.failure is None

    @property
    def question_key(self) -> str:
        """The token by which the member remembers that it was given the question."""
        return f"question-{self.key}"

    @property
    def answer_key(self) -> str:
        """The token by which the asker remembers that it was told how the ask ended."""
        return f"answer-{self.key}"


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
    # Mail is dropped once it has been read or handed over.
    mail: list[Mail] = Factory(list)
    asks: list[MemberQuestion] = Factory(list)
    # The members that have asked to be woken by mail.
    listeners: list[str] = Factory(list)
    # Recent requests' keys, each with the card that it concerned, so that a repeat only gets its answer.
    answered: dict[str, int | None] = Factory(dict)

    def draft(self) -> Self:
        """Returns a copy that can be changed without touching this one."""
        return evolve(
            self,
            cards=[copy(card) for card in self.cards],
            limits=dict(self.limits),
            claims=dict(self.claims),
            letters=list(self.letters),
            mail=list(self.mail),
            asks=list(self.asks),
            listeners=list(self.listeners),
            answered=dict(self.answered),
        )

    def card(self, number: int | None) -> Card:
        if number is None:
            raise Refusal("Say which card, by its number.", Code.INVALID)
        if not 1 <= number <= len(self.cards):
            raise Refusal(
                f"There is no card {number} in {self.repo}. See `agent-board card list`.", Code.NOT_FOUND
            )
        return self.cards[number - 1]

    def lead_may_sign(self, card: Card) -> bool:
        """Returns whether a session leads and may sign this card.

        It is asked only so often, or a lead that rejects and a holder that tries again would never stop.
        """
        return self.lead not in (USER, *card.authors) and card.asks <= ASKS_OF_LEAD

    def signer(self, card: Card) -> str:
        """Returns whose signature the card waits for."""
        return self.lead if self.lead_may_sign(card) and not self.lead_rests else USER
