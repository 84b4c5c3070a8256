"""What each request does to a team, whether it comes from a verb, the board or the `board_team` tool.

By the time a request gets here, its `member` is a whole id (or None, if its action concerns no member),
its `paths` are relative to the repository, and it has a `key`.
"""

from copy import copy

from attrs import frozen

from ..errors import Code, Refusal
from ..text import one_line
from . import asks, cards, claims, mail
from .members import Member, Members
from .record import Card, Mail, MemberQuestion, Team
from .situation import Situation
from .vocabulary import USER, TeamRequest

# How many requests' keys are remembered. A client repeats a request at once or not at all.
_KEYS_KEPT = 50
_ABOUT_ANOTHER = ("assign", "offer", "handoff", "mail", "ask")
_ABOUT_ONESELF = ("claim", "inbox", "claim_paths", "release_paths")


@frozen
class RequestOutcome:
    """What a request's answer is made from, besides the team."""

    # The number of the card that it concerned.
    card: int | None = None
    unread: tuple[Mail, ...] = ()
    # The answer is this refusal, and yet the draft is to be stored.
    refusal: Refusal | None = None
    # The question whose answer is now to be waited for.
    ask: MemberQuestion | None = None


def named_member(actor: str, request: TeamRequest) -> str | None:
    """Returns the id or name of the member that a request is about, as it was given, if there is one."""
    if request.action in ("lead", "answer"):
        return None if request.member == USER else request.member
    if request.action not in (*_ABOUT_ANOTHER, *_ABOUT_ONESELF):
        return None
    named = (request.member or actor) if request.action in _ABOUT_ONESELF else request.member
    if named in (None, USER):
        raise Refusal("Say which session, by its id or name.", Code.INVALID)
    return named


def team_meant(repo: str, actor: str, request: TeamRequest, member: Member) -> str:
    """Returns the repository whose team is meant by a request about a member that was made in `repo`."""
    # The user can mail a session, or claim for it, from any directory.
    if actor == USER and request.card is None and request.action != "lead":
        return member.project
    if member.project != repo:
        raise Refusal(
            f"{member.id} works in {member.project}, and this team is that of {repo}. "
            "Choose another session.",
            Code.INVALID,
        )
    return repo


def apply(
    team: Team, actor: str, request: TeamRequest, situation: Situation, go_ahead: str
) -> RequestOutcome:
    """Changes a draft of the team as the request asks. After a refusal the draft must be thrown away.

    `go_ahead` is what a holder is told to do when its plan is approved.
    """
    if request.action == "inbox" and request.member:
        unread = mail.inbox(team, request.member, reader=actor, on_its_way=situation.mail_on_its_way)
        return RequestOutcome(unread=tuple(unread))
    if request.action == "ask":
        return RequestOutcome(ask=_ask(team, actor, request, situation))
    if request.key in team.answered:
        return RequestOutcome(team.answered[request.key])
    if request.action == "approve" and (refusal := _reread_plan(team, team.card(request.card), situation)):
        return RequestOutcome(refusal=refusal)
    before = team.draft()
    number = _change(team, actor, request, situation, go_ahead)
    if request.key and team != before:
        team.answered = dict([*team.answered.items(), (request.key, number)][-_KEYS_KEPT:])
    return RequestOutcome(number)


def _ask(team: Team, actor: str, request: TeamRequest, situation: Situation) -> MemberQuestion:
    if repeated := next((ask for ask in team.asks if ask.key == request.key), None):
        return repeated
    member = situation.members.get(request.member)
    if member is None:
        raise _has_left(request)
    _require_addressable(actor, member)
    return asks.put(team, actor, member, request, situation)


def _has_left(request: TeamRequest) -> Refusal:
    return Refusal(f"{request.member} has just left the board. Choose another session.", Code.NOT_FOUND)


def _reread_plan(team: Team, card: Card, situation: Situation) -> Refusal | None:
    """Records a plan file that has changed since it was recorded, and returns why it can't be signed yet."""
    if card.plan and cards.reread_plan(team, card, situation.plan_file_text(card)):
        return Refusal(
            f"{card.plan_file} has changed, and was recorded again. Read it, then approve.", Code.WRONG_STATE
        )
    return None


def _change(team: Team, actor: str, request: TeamRequest, situation: Situation, go_ahead: str) -> int | None:
    """Carries out a new request, and returns the number of the card that it concerns."""
    text, member = request.text or "", situation.members.get(request.member)
    if request.member not in (None, USER) and member is None:
        raise _has_left(request)
    match request.action:
        case "cards" | "members":
            pass
        case "show":
            return team.card(request.card).number
        case "add":
            return cards.add(team, text).number
        case "lead":
            _require_reader(member)
            cards.set_lead(team, actor, member.id if member else USER)
        case "limit":
            cards.set_limit(team, actor, text, request.card or 0)
        case "listen" | "unlisten":
            mail.listen(team, actor, listening=request.action == "listen")
        case "answer":
            asks.answer(team, actor, request.member, text, situation.members)
        # Whoever waits for an answer reads no mail until it has one, so mail to it is that answer.
        case "mail" if member and asks.owes_answer(team, actor, member.id, situation.members):
            asks.answer(team, actor, member.id, text, situation.members)
        case "mail" if member:
            _require_addressable(actor, member)
            mail.send(team, Mail(f"mail-{request.key}", actor, member.id, text, situation.now))
        case "claim_paths" if member:
            _require_self(actor, member)
            _claim_paths(team, member, request, situation.members)
        case "release_paths" if member:
            _require_self(actor, member)
            claims.release(team, member.id, request.paths)
        case _:
            card = team.card(request.card)
            _require_movable(card, member)
            _move_card(team, card, actor, member, request, situation, go_ahead)
            return card.number
    return None


def _move_card(
    team: Team,
    card: Card,
    actor: str,
    member: Member | None,
    request: TeamRequest,
    situation: Situation,
    go_ahead: str,
) -> None:
    match request.action:
        case "assign" if member:
            cards.assign(team, card, actor, member.id)
        case "offer" if member:
            cards.offer(team, card, actor, member.id)
        case "claim" if member:
            _require_self(actor, member)
            cards.claim(team, card, member.id)
        case "handoff" if member:
            _require_addressable(actor, member)
            held, elsewhere = copy(card), _other_checkouts(card, member, situation.members)
            cards.hand_off(team, card, actor, member.id, request.text, elsewhere)
            _tell_former_holder(team, held, actor, situation.now)
        case "release":
            cards.release(team, card, actor)
            _tell_former_holder(team, card, actor, situation.now)
        case "reclaim":
            cards.reclaim(team, card, actor)
            _tell_former_holder(team, card, actor, situation.now)
        case "plan":
            _record_plan(team, card, actor, request.text, situation.plan_file_text(card))
        case "submit":
            cards.submit(team, card, actor)
        case "approve":
            cards.approve(team, card, actor, go_ahead)
        case "review":
            cards.review(team, card, actor, force=request.force)
        case "reject":
            cards.reject(team, card, actor, request.text or "")
        case _:
            raise Refusal(
                f"There is no team action “{one_line(request.action, 40)}”. "
                "See docs/reference/delegation.md.",
                Code.INVALID,
            )


def _other_checkouts(card: Card, new_holder: Member, members: Members) -> list[str]:
    """Returns where the card's holders have worked, the latest first, without the new holder's checkout."""
    holders = filter(None, map(members.get, (card.holder, *reversed(card.earlier_holders))))
    return list(dict.fromkeys(each.checkout for each in holders if each.checkout != new_holder.checkout))


def _tell_former_holder(team: Team, held: Card, actor: str, now: float) -> None:
    """Mails the holder of a card that was taken from it. Unlike a letter, mail won't wake it."""
    if held.holder and held.holder != actor:
        text = f"Card {held.number} ({held.title}) is no longer yours. Do no more work on it."
        mail.send(team, Mail(f"{held.loss_key_prefix}{held.moves}", actor, held.holder, text, now))


def _record_plan(team: Team, card: Card, actor: str, given: str | None, written: str | None) -> None:
    # A holder will follow its file, whatever summary of it it passes to the tool.
    text = (given or written) if actor == USER else (written or given)
    if text is None and card.holder:
        raise Refusal(
            f"There is no plan yet. Write {card.plan_file} first, or give its text.", Code.WRONG_STATE
        )
    cards.plan(team, card, actor, text or "")
    card.file_text = written


def _claim_paths(team: Team, member: Member, request: TeamRequest, members: Members) -> None:
    if not members.can_hold_claims(member.id):
        raise Refusal(
            f"{member.id} is done or deleted, so it can hold no claim. Reply to it first.", Code.WRONG_STATE
        )
    holders = filter(None, map(members.get, team.claims.values()))
    takeable = [holder.id for holder in holders if request.force and not holder.is_running]
    claims.claim(team, member.id, request.paths, takeable)


def _require_movable(card: Card, new_holder: Member | None) -> None:
    session = new_holder.session if new_holder else None
    if session and (not session.open or session.launch.shell):
        raise Refusal(
            f"{session.id} is done, deleted or a shell job, so it can't hold a card. Choose another session.",
            Code.WRONG_STATE,
        )
    if card.starting:
        raise Refusal(
            f"Card {card.number} is being started for {card.holder}. Try again once that is over.",
            Code.WRONG_STATE,
        )


def _require_reader(member: Member | None) -> None:
    session = member.session if member else None
    if session and (session.archived or session.launch.shell):
        raise Refusal(
            f"{session.id} is deleted or a shell job, so it reads nothing. Choose another session.",
            Code.WRONG_STATE,
        )


def _require_addressable(actor: str, member: Member) -> None:
    _require_reader(member)
    if actor != USER and not member.in_team:
        raise Refusal(f"{member.id} is not in the team. The members action lists who is.", Code.NOT_ALLOWED)


def _require_self(actor: str, member: Member) -> None:
    if actor not in (USER, member.id):
        raise Refusal(f"A session can do that only for itself. Mail {member.id} instead.", Code.NOT_ALLOWED)
