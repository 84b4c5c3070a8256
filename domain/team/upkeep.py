"""Keeps a team's record true to the sessions: whatever refers to something that is over is dropped.

`prune` runs on every draft before anything else does. It needs no memory of what happened, so recovery
after a crash is the ordinary path.
"""

from ..session.state import State
from . import asks, cards, mail
from .members import Members
from .record import Card, Team
from .situation import Situation
from .vocabulary import USER


def prune(team: Team, situation: Situation) -> None:
    members = situation.members
    for card in list(team.cards):
        _prune_card(team, card, situation)
    team.claims = live_claims(team, members)
    team.letters = [
        letter
        for letter in team.letters
        if not (members.is_gone(letter.to) or members.has_had(letter.to, letter.key))
    ]
    team.mail = [each for each in team.mail if not members.has_had(each.to, each.key)]
    mail.expire(team, situation.now)
    asks.prune(team, situation)
    if members.is_gone(team.lead):
        team.lead = USER


def live_claims(team: Team, members: Members) -> dict[str, str]:
    """Returns the claims whose holders can still hold them."""
    return {path: holder for path, holder in team.claims.items() if members.can_hold_claims(holder)}


def lead_rests(team: Team, members: Members) -> bool:
    """Returns True if no session is about to sign, so that cards wait for the user."""
    lead = members.get(team.lead)
    if lead is None or lead.session is None:
        return lead is None
    will_wake = lead.state is not State.STOPPED and any(letter.to == lead.id for letter in team.letters)
    return not (lead.is_running or will_wake)


def depends_on_sessions(team: Team) -> bool:
    """Returns False if nothing that a session does can change the team, or make anything due."""
    has_card_out = any((card.holder or card.offered_to) and card.lane != "done" for card in team.cards)
    has_post = bool(team.letters or team.mail)
    has_ask = any(ask.is_open or ask.asker != USER for ask in team.asks)
    return has_card_out or has_post or has_ask or bool(team.claims) or team.lead != USER


def _prune_card(team: Team, card: Card, situation: Situation) -> None:
    if card.starting and card.holder in situation.members.sessions:
        card.starting = None
    if card.starting:
        # Its dispatch was refused, or was cut short by a crash before anyone was told that it had worked.
        if card.holder not in situation.holders_on_their_way:
            cards.undo_start(card, card.starting)
    elif card.holder and card.lane != "done" and situation.members.is_gone(card.holder):
        cards.to_backlog(team, card)
    # Mail comes after letters, so a member that has the card again would end on being told that it has not.
    team.mail = [
        each
        for each in team.mail
        if not (each.to == card.holder and each.key.startswith(card.loss_key_prefix))
    ]
