"""Carries a guided card, which is one begun with `card start`, through its phases.

What is due follows from the card and the sessions as they stand, so after a restart it goes on from
wherever they are. The review is part of its holder's runs (domain/session/review_gate.py), and the card only
takes over the verdict.
"""

from collections.abc import Mapping
from contextlib import suppress

from attrs import frozen

from ..errors import Refusal
from ..scheduling.chains import awaits_children
from ..session.parts.review import ReviewStatus
from ..session.record import Session
from ..session.state import State
from . import cards
from .record import Card, CardVerdict, Team
from .situation import Situation

Sessions = Mapping[str, Session]


@frozen
class ReviewDue:
    """Has a holder's work reviewed, which it submitted without a run since that its review was part of."""

    holder: str
    key: str


def advance(team: Team, situation: Situation) -> None:
    """Makes the moves that follow from what the guided cards' holders have done."""
    sessions = situation.members.sessions
    for card in team.cards:
        if holder := _guided_holder(team, card, sessions):
            # A full lane is tried again when a card moves, and an oversized plan when its holder has run.
            with suppress(Refusal):
                _advance_card(team, card, holder, situation)


def reviews_due(team: Team, sessions: Sessions) -> list[ReviewDue]:
    due = []
    for card in team.cards:
        holder = _guided_holder(team, card, sessions) if card.lane == "review" and not card.verdict else None
        if (
            holder
            and holder.state is State.IDLE
            and holder.membership.is_reviewed
            and not _is_busy(holder, sessions)
        ):
            due.append(ReviewDue(holder.id, f"card{card.number}.{card.moves}.{holder.family.endings}"))
    return due


def _guided_holder(team: Team, card: Card, sessions: Sessions) -> Session | None:
    """Returns a guided card's holder, unless it has yet to hear of the card's last move."""
    if not card.guided or any(letter.to == card.holder for letter in team.letters):
        return None
    return sessions.get(card.holder or "")


def _is_busy(holder: Session, sessions: Sessions) -> bool:
    return bool(holder.run) or awaits_children(holder, sessions)


def _advance_card(team: Team, card: Card, holder: Session, situation: Situation) -> None:
    busy = _is_busy(holder, situation.members.sessions)
    has_finished = not (busy or holder.conversation.outbox)
    match card.lane:
        # A run that ends by asking for approval has still written its plan.
        case "plan" if has_finished and holder.state in (State.IDLE, State.NEEDS_INPUT):
            cards.reread_plan(team, card, situation.plan_file_text(card))
        case "execute" if has_finished and holder.state is State.IDLE:
            cards.submit(team, card, holder.id)
            _take_verdict(team, card, holder)
        case "review" if busy or holder.state is State.NEEDS_INPUT:
            card.verdict = card.reviewed_after = None
        case "review":
            _take_verdict(team, card, holder)


def _take_verdict(team: Team, card: Card, holder: Session) -> None:
    verdict = holder.review.current
    if verdict:
        cards.judge(team, card, _VERDICTS[verdict.status], verdict.text, verdict.reviewer)
    elif card.reviewed_after == holder.family.endings and not holder.review.verdict:
        # A store of format 2 has the verdict on the card alone.
        return
    elif holder.state is State.IDLE:
        card.verdict = None
    else:
        cards.judge(
            team, card, "none", f"Its holder {holder.id} is {holder.state}. Have it finish a run.", None
        )


_VERDICTS: dict[ReviewStatus, CardVerdict] = {"passed": "PASS", "needs_fix": "NEEDS_FIX", "failed": "none"}
