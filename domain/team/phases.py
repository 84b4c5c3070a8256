"""Carries a guided card, which is one begun with `card start`, through its phases.

What is due follows from the card and the sessions as they stand, so after a restart it goes on from
wherever they are. A review takes three steps, and the card may have moved on before any of them:

1. `diffs_due` asks for the holder's diff.
2. `diff_read` keeps the last reviewer if the diff is the one it was given, and otherwise asks for a new one.
3. `reviewer_started` records that one. `advance` then acts on its verdict when it has one.
"""

from collections.abc import Mapping
from contextlib import suppress

from attrs import field, frozen

from ..errors import Refusal
from ..scheduling.chains import awaits_children
from ..scheduling.delegation import derived_id
from ..session.record import Session
from ..session.state import State
from . import cards
from .record import Card, Team
from .situation import Situation

Sessions = Mapping[str, Session]


@frozen
class Submission:
    """Identifies the work on a card in review: it is other work once the card moves or its holder runs."""

    card: int
    moves: int
    holder: str
    # How many runs the holder had ended.
    endings: int

    @property
    def reviewer(self) -> str:
        """The id for its reviewer. It is the same each time, so that dispatching twice makes one session."""
        return derived_id(self.holder, self.card, self.moves, self.endings)


@frozen
class ReadDiff:
    submission: Submission
    holder: Session = field(eq=False)


@frozen
class StartReviewer:
    submission: Submission
    holder: Session = field(eq=False)
    card: Card = field(eq=False)
    diff: str


def advance(team: Team, situation: Situation) -> None:
    """Makes the moves that follow from what the guided cards' holders and reviewers have done."""
    sessions = situation.members.sessions
    for card in team.cards:
        if holder := _guided_holder(team, card, sessions):
            # A full lane is tried again when a card moves, and an oversized plan when its holder has run.
            with suppress(Refusal):
                _advance_card(team, card, holder, situation)


def diffs_due(team: Team, sessions: Sessions) -> list[ReadDiff]:
    """Returns a request for the diff of each card in review whose holder has run since the last."""
    due = []
    for card in team.cards:
        holder = _guided_holder(team, card, sessions) if card.lane == "review" else None
        if holder is None or _is_busy(holder, sessions) or holder.state is State.NEEDS_INPUT:
            continue
        if card.reviewed_after != holder.family.endings:
            submission = Submission(card.number, card.moves, holder.id, holder.family.endings)
            due.append(ReadDiff(submission, holder))
    return due


def diff_read(team: Team, submission: Submission, diff: str, sessions: Sessions) -> StartReviewer | None:
    """Returns the reviewer that this diff calls for, if it does."""
    if not _is_due(team, submission, sessions):
        return None
    card, holder = team.card(submission.card), sessions[submission.holder]
    if card.reviewer and card.reviewed == derived_id(diff):
        card.reviewed_after = submission.endings
        return None
    if holder.state is not State.IDLE:
        reason = f"its holder {holder.id} is {holder.state}. Have it finish a run cleanly."
        review_refused(team, submission, reason, sessions)
        return None
    drop_reviewer(team, card, sessions)
    return StartReviewer(submission, holder, card, diff)


def reviewer_started(team: Team, submission: Submission, diff: str) -> None:
    """Records the reviewer, or has it stopped if the card has moved while it was being dispatched."""
    card = team.card(submission.card)
    if (card.lane, card.moves) != ("review", submission.moves):
        team.dismissed[submission.reviewer] = "stop"
        return
    card.reviewer, card.reviewed = submission.reviewer, derived_id(diff)
    card.reviewed_after, card.judged_after, card.verdict = submission.endings, None, None


def review_refused(team: Team, submission: Submission, reason: str, sessions: Sessions) -> None:
    """Leaves the card with no verdict and says why, when there can be no diff or no reviewer."""
    if _is_due(team, submission, sessions):
        card = team.card(submission.card)
        drop_reviewer(team, card, sessions)
        card.reviewed_after = submission.endings
        cards.judge(team, card, f"No review could be started: {reason}")


def _is_due(team: Team, submission: Submission, sessions: Sessions) -> bool:
    return any(due.submission == submission for due in diffs_due(team, sessions))


def _guided_holder(team: Team, card: Card, sessions: Sessions) -> Session | None:
    """Returns a guided card's holder, unless it has yet to hear of the card's last move."""
    if not card.guided or any(letter.to == card.holder for letter in team.letters):
        return None
    return sessions.get(card.holder or "")


def _is_busy(holder: Session, sessions: Sessions) -> bool:
    return bool(holder.run) or awaits_children(holder, sessions)


def _advance_card(team: Team, card: Card, holder: Session, situation: Situation) -> None:
    sessions = situation.members.sessions
    busy = _is_busy(holder, sessions)
    has_finished = not (busy or holder.conversation.outbox)
    match card.lane:
        # A run that ends by asking for approval has still written its plan.
        case "plan" if has_finished and holder.state in (State.IDLE, State.NEEDS_INPUT):
            cards.reread_plan(team, card, situation.plan_file_text(card))
        case "execute" if has_finished and holder.state is State.IDLE:
            cards.submit(team, card, holder.id)
        case "review" if busy or card.reviewed_after != holder.family.endings:
            # No verdict stands until it is known whether the work is still the same.
            card.verdict = card.judged_after = None
        case "review" if card.reviewer:
            _hear_reviewer(team, card, sessions.get(card.reviewer))


def _hear_reviewer(team: Team, card: Card, reviewer: Session | None) -> None:
    if reviewer is None:
        if card.verdict is None:
            cards.judge(team, card, "Its review was purged.")
    elif reviewer.run:
        card.verdict = None
    elif card.judged_after != reviewer.family.endings:
        card.judged_after = reviewer.family.endings
        if reviewer.state in (State.FAILED, State.STOPPED):
            error = reviewer.outcome.error or ""
            cards.judge(
                team, card, f"Its review {reviewer.id} is {reviewer.state}, and can be resumed. {error}"
            )
        else:
            cards.judge(team, card, reviewer.conversation.last_text or "")
            team.dismissed[reviewer.id] = "done"


def drop_reviewer(team: Team, card: Card, sessions: Sessions) -> None:
    reviewer = sessions.get(card.reviewer or "")
    if reviewer and reviewer.run:
        team.dismissed[reviewer.id] = "stop"
    card.reviewer = None
