"""The moves of a card through its lanes, and who may make them.

Each function changes a draft of the team, or refuses and leaves it as it was. `actor` is the id of whoever
makes the move, or `USER`. A move that a member must hear of adds a letter to the same draft.
"""

from collections.abc import Collection, Sequence
from pathlib import PurePath

from .. import limits
from ..errors import Code, Refusal
from ..worktree import slug
from . import claims
from .record import Card, CardVerdict, Letter, Starting, Team
from .vocabulary import LANES, USER, Lane


def add(team: Team, title: str) -> Card:
    _check_room(team, "backlog")
    number, title = len(team.cards) + 1, limits.checked_name(title, "title")
    plan_file = f".pi/plans/{slug(title)}.md"
    # Titles that begin alike have one slug, and one card's plan must never pass for another's.
    while any(card.plan_file == plan_file for card in team.cards):
        plan_file = f"{plan_file.removesuffix('.md')}-{number}.md"
    team.cards.append(Card(number, title, plan_file))
    return team.cards[-1]


def offer(team: Team, card: Card, actor: str, member: str) -> None:
    _require_lead(team, actor, "offer")
    _require_free(card)
    card.offered_to = member
    _send_letter(team, card, member, "is offered to you. Claim it with board_team if you can take it.")


def claim(team: Team, card: Card, member: str) -> None:
    _require_free(card)
    if card.offered_to not in (None, member):
        raise Refusal(
            f"Card {card.number} is offered to {card.offered_to}. The lead can assign or reclaim it.",
            Code.NOT_ALLOWED,
        )
    _take(team, card, member)


def assign(team: Team, card: Card, actor: str, member: str) -> None:
    _require_lead(team, actor, "assign")
    _require_free(card)
    _take(team, card, member)
    _send_letter(
        team,
        card,
        member,
        f"is yours. Write {card.plan_file}, record it with board_team (plan), and wait for approval.",
    )


def release(team: Team, card: Card, actor: str) -> None:
    _require_holder(card, actor)
    _require_lane(card, "plan", "execute", "review")
    to_backlog(team, card)


def reclaim(team: Team, card: Card, actor: str) -> None:
    _require_lead(team, actor, "reclaim")
    _require_lane(card, "backlog", "plan", "execute", "review")
    to_backlog(team, card)


def hand_off(
    team: Team, card: Card, actor: str, member: str, note: str | None, work_elsewhere: Sequence[str]
) -> None:
    """Gives a held card to another member, with its plan and that plan's approval.

    The files stay in `work_elsewhere`, the other checkouts in which its holders have worked. A review was of
    those, so a card that was in review goes back to execute.
    """
    if actor != team.lead:
        _require_holder(card, actor)
    _require_lane(card, "plan", "execute", "review")
    former = card.holder
    assert former
    if member == former:
        raise Refusal(f"{member} holds card {card.number} already. Choose another session.", Code.INVALID)
    card.note = limits.checked_text(note, "note") if note else card.note
    card.holder, card.earlier_holders = member, (*card.earlier_holders, former)
    if card.lane == "review":
        _reopen(card)
    # Nothing says which card a claim is for, so the claims stay with a member that holds another.
    if not any(other.holder == former and other.lane != "done" for other in team.cards):
        claims.pass_on(team, former, member)
    team.letters = [
        letter
        for letter in team.letters
        if not (letter.to == former and letter.key.startswith(f"card{card.number}."))
    ]
    if card.lane == "execute":
        next_step = (
            "Its plan is approved. Finish the work in your own directory, and submit it with board_team."
        )
    elif card.plan:
        next_step = "Its plan awaits approval. A message will tell you when it has that."
    else:
        next_step = f"Write {card.plan_file}, record it with board_team (plan), and wait for approval."
    whereabouts = (
        f"The work so far is in {' and '.join(work_elsewhere)}, committed or not. None of it was copied, "
        "and only what is in your own directory is reviewed and merged. So bring over what is to be kept "
        "before you go on with the work, and change nothing there."
    )
    paragraphs = (
        f"is yours now, from {former}.",
        whereabouts if work_elsewhere else None,
        note and f"Note: {note}",
        card.plan and f"<plan>\n{card.plan}\n</plan>",
        next_step,
    )
    _send_letter(team, card, member, "\n\n".join(filter(None, paragraphs)))


def to_backlog(team: Team, card: Card) -> None:
    """Takes the card from its holder. An approval was of that holder's plan, so nothing of it is kept."""
    team.cards[card.number - 1] = Card(
        card.number, card.title, card.plan_file, moves=card.moves + 1, asks=card.asks
    )
    team.letters = [letter for letter in team.letters if not letter.key.startswith(f"card{card.number}.")]


def plan(team: Team, card: Card, actor: str, text: str) -> None:
    _require_holder(card, actor)
    _require_lane(card, "plan")
    card.plan = limits.checked_text(text, "plan")
    _ask_lead(team, card)


def reread_plan(team: Team, card: Card, file_text: str | None) -> bool:
    """Records the plan file if it has changed, and returns whether it had.

    What is signed must be what the holder will follow.
    """
    changed = card.lane == "plan" and file_text not in (None, card.file_text)
    if changed:
        plan(team, card, USER, file_text or "")
        card.file_text = file_text
    return changed


def approve(team: Team, card: Card, actor: str, instructions: str) -> None:
    _require_signer(team, card, actor)
    _require_lane(card, "plan")
    if card.plan is None:
        raise Refusal(
            f"Card {card.number} has no recorded plan. Its holder records one with `card plan`.",
            Code.WRONG_STATE,
        )
    _move(team, card, "execute")
    _reset_asks_if_user(card, actor)
    _send_letter(team, card, card.holder, f"has its plan approved.\n\n{instructions}")


def submit(team: Team, card: Card, actor: str) -> None:
    _require_holder(card, actor)
    _require_lane(card, "execute")
    _move(team, card, "review")
    _ask_lead(team, card)


def judge(team: Team, card: Card, verdict: CardVerdict, note: str, reviewer: str | None) -> None:
    if (card.verdict, card.reviewer) != (verdict, reviewer):
        card.verdict, card.note, card.reviewer = verdict, note, reviewer
        _ask_lead(team, card)


def review(team: Team, card: Card, actor: str, *, force: bool) -> None:
    _require_signer(team, card, actor)
    _require_lane(card, "review")
    if card.guided and card.verdict != "PASS" and not (force and actor == USER):
        status = {
            None: "is still being verified. Wait",
            "none": f"got no verdict (`card show {card.number}` says why). Reject it",
            "NEEDS_FIX": "still needs fixes. Reject it",
        }[card.verdict]
        raise Refusal(f"Card {card.number} {status}, or sign anyway with --force.", Code.WRONG_STATE)
    _move(team, card, "done")


def reject(team: Team, card: Card, actor: str, note: str) -> None:
    _require_signer(team, card, actor)
    _require_lane(card, "plan", "review")
    card.note = limits.checked_text(note, "note")
    _reset_asks_if_user(card, actor)
    if card.lane == "review":
        _send_back(team, card, f"was rejected: {note}")
    else:
        card.plan = None
        _send_letter(
            team,
            card,
            card.holder,
            f"had its plan rejected: {note}\nRevise {card.plan_file} and record it again.",
        )


def set_lead(team: Team, actor: str, member: str) -> None:
    if actor != USER:
        raise Refusal("Only the user names the lead. Ask them.", Code.NOT_ALLOWED)
    team.lead = member
    for card in team.cards:
        card.asks = 0
        _ask_lead(team, card)


def set_limit(team: Team, actor: str, lane: str, most: int) -> None:
    _require_lead(team, actor, "limit")
    if lane not in LANES or most < 0:
        raise Refusal(f"Give one of {', '.join(LANES)} and a number; 0 lifts the limit.", Code.INVALID)
    team.limits = {key: value for key, value in (team.limits | {lane: most}).items() if value}


def unapproved_write(team: Team, member: str, path: PurePath, checkout: str) -> str | None:
    """Returns why a member whose plan is not approved yet may not write this path, if that is so."""
    planning = [card for card in team.cards if card.holder == member and card.lane == "plan"]
    if planning and path not in [PurePath(checkout, card.plan_file) for card in planning]:
        return (
            f"Card {planning[0].number}'s plan is not approved yet. Until it is, "
            f"you may write only {PurePath(checkout, planning[0].plan_file)}"
        )
    return None


def require_signed(team: Team, members: Collection[str]) -> None:
    """Refuses to have these sessions' work merged while a card of theirs lacks its second signature."""
    for card in team.cards:
        if any(author in members for author in card.authors) and card.lane in ("execute", "review"):
            raise Refusal(
                f"This is the work of card {card.number}, which lacks its second signature. "
                f"Sign it with `card review {card.number}` once it is submitted, or reclaim it; then merge.",
                Code.WRONG_STATE,
            )


def begin_start(team: Team, card: Card, actor: str, holder: str, check: str | None) -> None:
    """Gives the card to a holder that is yet to be dispatched, and notes how to undo that."""
    _require_lead(team, actor, "start a card")
    _require_free(card)
    starting = Starting(card.offered_to)
    _take(team, card, holder)
    card.guided, card.check, card.starting = True, check, starting


def undo_start(card: Card, starting: Starting) -> None:
    """Puts the card back as it was before `begin_start`."""
    card.lane, card.holder, card.offered_to = "backlog", None, starting.offered_to
    card.guided, card.check, card.starting = False, None, None
    card.moves -= 1


def _take(team: Team, card: Card, member: str) -> None:
    _move(team, card, "plan")
    card.holder, card.offered_to = member, None


def _send_back(team: Team, card: Card, why: str) -> None:
    _reopen(card)
    _send_letter(team, card, card.holder, f"{why}\n\nPut that right, then submit it again.")


def _reopen(card: Card) -> None:
    # Past any limit: the work was in that lane before, and has nowhere else to go.
    card.lane, card.reviewer, card.reviewed_after, card.verdict = "execute", None, None, None


def _move(team: Team, card: Card, lane: Lane) -> None:
    _check_room(team, lane)
    card.lane, card.moves = lane, card.moves + 1


def _check_room(team: Team, lane: Lane) -> None:
    if lane in team.limits and sum(card.lane == lane for card in team.cards) >= team.limits[lane]:
        raise Refusal(
            f"The {lane} lane is at its limit of {team.limits[lane]}. Move a card on, or use `card limit`.",
            Code.WRONG_STATE,
        )


def _ask_lead(team: Team, card: Card) -> None:
    """Writes to the session that leads, if the card awaits a signature which that session may give."""
    card.asks += bool(card.awaits) and team.lead_may_sign(card)
    if card.awaits and team.lead_may_sign(card):
        _send_letter(
            team,
            card,
            team.lead,
            f"awaits you, the lead. Read it with board_team (show), then {card.awaits} or reject it.",
        )


def _reset_asks_if_user(card: Card, actor: str) -> None:
    card.asks = 0 if actor == USER else card.asks


def _send_letter(team: Team, card: Card, to: str | None, text: str) -> None:
    card.moves += 1
    if to:
        team.letters.append(
            Letter(f"card{card.number}.{card.moves}", to, f"Card {card.number} ({card.title}) {text}")
        )


def _require_free(card: Card) -> None:
    if card.holder and card.lane != "done":
        raise Refusal(
            f"Card {card.number} is held by {card.holder}. The lead can reclaim it.", Code.WRONG_STATE
        )
    _require_lane(card, "backlog")


def _require_lane(card: Card, *lanes: Lane) -> None:
    if card.lane not in lanes:
        raise Refusal(
            f"Card {card.number} is in {card.lane}. This is for a card in {' or '.join(lanes)}.",
            Code.WRONG_STATE,
        )


def _require_holder(card: Card, actor: str) -> None:
    if actor not in (USER, card.holder):
        raise Refusal(f"Card {card.number} is not yours. Claim it first, if it is free.", Code.NOT_ALLOWED)


def _require_lead(team: Team, actor: str, verb: str) -> None:
    if actor not in (USER, team.lead):
        raise Refusal(f"Only the lead ({team.lead}) can {verb}. Ask them.", Code.NOT_ALLOWED)


def _require_signer(team: Team, card: Card, actor: str) -> None:
    if actor in card.authors:
        raise Refusal(f"A holder can't sign its own card. Wait for {team.signer(card)}.", Code.NOT_ALLOWED)
    _require_lead(team, actor, "sign")
    if actor != USER and not team.lead_may_sign(card):
        raise Refusal(
            f"Card {card.number} has gone back and forth too often. It now waits for the user.",
            Code.NOT_ALLOWED,
        )
