"""Works out what a team owes each member: a briefing for its row, its letters and its mail.

A member remembers the key of each letter and mail that it has had, and ignores a repeat. The team drops
its own copy only after that, so a crash in between neither loses nor repeats anything.
"""

from attrs import evolve, frozen

from ..session.news_and_mail import Briefed, takes_mail
from ..session.record import Session
from ..session.state import State
from . import asks
from .members import Member, Members
from .record import Card, Letter, Mail, Team
from .vocabulary import USER


@frozen
class Delivery:
    """What one member is to be given, in this order: a letter may start a run that needs the briefing."""

    to: str
    briefing: Briefed | None
    letters: tuple[Letter, ...]
    mail: tuple[Mail, ...]
    # It has asked to be woken by mail.
    listening: bool
    # Unlike other mail, a question wakes a member that does not listen.
    questions: tuple[Mail, ...] = ()
    # The keys of the questions to take back.
    withdrawn: tuple[str, ...] = ()


def deliveries_due(
    team: Team, members: Members, awaited_asks: frozenset[str] = frozenset()
) -> list[Delivery]:
    """Returns a delivery for each member that is owed something which it would take now."""
    open_cards = [card for card in team.cards if card.lane != "done"]
    involved = {team.lead, *(each for card in open_cards for each in (card.holder, card.offered_to) if each)}
    # These rows wait for a signature or an approved plan, which may have been given since.
    asking = {
        each.id
        for each in members.sessions.values()
        if each.membership.awaited_signature or each.membership.planning or each.membership.is_reviewed
    }
    addressed = {letter.to for letter in team.letters} | {mail.to for mail in team.mail}
    addressed |= {each for ask in team.asks for each in (ask.to, ask.asker)}
    due = []
    for member in filter(None, map(members.get, sorted(involved | asking | addressed))):
        delivery = _delivery(team, member, involved=member.id in involved)
        delivery = evolve(
            delivery,
            letters=(*delivery.letters, *asks.letters_for(team, member, awaited_asks)),
            questions=tuple(asks.questions_for(team, member)),
            withdrawn=tuple(asks.withdrawals_for(team, member)),
        )
        if delivery.briefing or delivery.letters or delivery.mail or delivery.questions or delivery.withdrawn:
            due.append(delivery)
    return due


def _delivery(team: Team, member: Member, *, involved: bool) -> Delivery:
    session, listening = member.session, member.id in team.listeners
    letters = tuple(letter for letter in team.letters if letter.to == member.id)
    mail = tuple(each for each in team.mail if each.to == member.id)
    if session is None:
        return Delivery(member.id, None, letters, mail, listening)
    return Delivery(
        member.id,
        _briefing(team, session, involved=involved) if member.project == team.repo else None,
        () if session.state is State.STOPPED else letters,
        tuple(m for m in mail if takes_mail(session, listening=listening, from_user=m.sender == USER)),
        listening,
    )


def _briefing(team: Team, session: Session, *, involved: bool) -> Briefed | None:
    """Returns what the session's row must learn: that it is in the team, its check, and what it waits for."""
    held = [card for card in team.cards if card.holder == session.id]
    unsigned = [card for card in held if card.awaits and team.signer(card) == USER]
    awaiting = _request_for_signature(unsigned[0]) if unsigned else None
    check = next((card.check for card in held if card.lane == "execute"), None)
    planning = any(card.lane == "plan" for card in held)
    plan = next((card.plan for card in held if card.guided and card.lane in ("execute", "review")), None)
    knows_it_all = (
        awaiting == session.membership.awaited_signature
        and planning == session.membership.planning
        and plan == session.membership.approved_plan
        and check in (None, session.launch.check)
        and (session.launch.team or not involved)
    )
    return None if knows_it_all else Briefed(involved, awaiting, check, planning, plan)


def _request_for_signature(card: Card) -> str:
    work = f"work (verdict: {card.verdict})" if card.verdict else "work"
    what = "plan" if card.awaits == "approve" else work
    return (
        f"Card {card.number}'s {what} awaits your signature: `card {card.awaits} {card.number}`, "
        "or c in the board"
    )
