"""The rules of an ask: a question that one member of a team puts to another, and waits to have answered.

An ask is stored with the team, so it outlasts any process. The question is handed over as mail that wakes
its reader. The ask ends with an answer, at its deadline, or as soon as it is plain that no answer can come.
How it ended goes to the asker as the result of the call that waits for it, or as a letter if that call was
cut off. Both carry the same token, so the asker is told once.
"""

import math
from collections.abc import Iterator

from attrs import evolve

from .. import limits
from ..errors import Code, Refusal
from ..policy import ASK_SECONDS, MAIL_SECONDS
from ..session.news_and_mail import takes_mail, takes_news, unsent_mail
from ..session.record import Session
from ..session.state import State
from ..text import one_line
from .members import Member, Members
from .record import Letter, Mail, MemberQuestion, Team
from .situation import Situation
from .vocabulary import USER, TeamRequest


def put(team: Team, asker: str, member: Member, request: TeamRequest, situation: Situation) -> MemberQuestion:
    """Records a question and returns it, or refuses one that could get no answer.

    Someone who repeats a question after an interruption gets the ask that is there already.
    """
    assert request.key
    text = limits.checked_text(request.text or "", "question")
    seconds = ASK_SECONDS if request.timeout is None else request.timeout
    if not 0 < seconds <= MAIL_SECONDS:
        raise Refusal(f"Give a timeout of more than 0 and at most {MAIL_SECONDS} seconds.", Code.INVALID)
    if member.id == asker:
        raise Refusal("A session can't ask itself. The members action lists the others.", Code.INVALID)
    for earlier in team.asks:
        is_same = (earlier.asker, earlier.to, earlier.text) == (asker, member.id, text)
        if is_same and (earlier.is_open or _is_answer_owed(earlier, situation.members)):
            return earlier
    if len(_open_for(team, member.id)) >= limits.UNDELIVERED:
        raise Refusal(f"{member.id} has {limits.UNDELIVERED} questions to answer already.", Code.TOO_LARGE)
    ask = MemberQuestion(request.key, asker, member.id, text, situation.now, situation.now + seconds)
    if reason := _obstacle(team, ask, member, situation.members):
        raise Refusal(reason, Code.WRONG_STATE)
    team.asks.append(ask)
    return ask


def answer(team: Team, member: str, asker: str | None, text: str, members: Members) -> None:
    """Answers the oldest open question that a member has been given: that of `asker`, if one is named."""
    waiting = [ask for ask in _given_to(team, member, members) if asker in (None, ask.asker)]
    if not waiting:
        raise Refusal(
            "No question is waiting for that answer. If its deadline has passed, send mail instead.",
            Code.WRONG_STATE,
        )
    if len(askers := sorted({ask.asker for ask in waiting})) > 1:
        raise Refusal(f"Say whom the answer is for: {' or '.join(askers)}.", Code.AMBIGUOUS, matches=askers)
    _replace(team, evolve(waiting[0], answer=limits.checked_text(text, "answer")))


def owes_answer(team: Team, member: str, asker: str, members: Members) -> bool:
    """True if the member has been given a question of the asker's, and has yet to answer it."""
    return any(ask.asker == asker for ask in _given_to(team, member, members))


def _given_to(team: Team, member: str, members: Members) -> list[MemberQuestion]:
    return [ask for ask in _open_for(team, member) if members.has_had(member, ask.question_key)]


def _open_for(team: Team, member: str) -> list[MemberQuestion]:
    return [ask for ask in team.asks if ask.is_open and ask.to == member]


def prune(team: Team, situation: Situation) -> None:
    """Ends the asks that need wait no longer, and forgets those whose end nobody needs to hear."""
    # Newest first: of those who wait for each other, the one who closed the circle gives way.
    for ask in reversed([each for each in team.asks if each.is_open]):
        _replace(team, _as_it_stands(team, ask, situation))
    team.asks = [ask for ask in team.asks if _is_needed(ask, situation)]


def next_deadline(team: Team) -> float:
    return min((ask.deadline for ask in team.asks if ask.is_open), default=math.inf)


def questions_for(team: Team, member: Member) -> list[Mail]:
    """Returns the open questions that a member is to be given now.

    A session gets one at a time, as the words that end its turn can be the answer to only one.
    """
    open_asks = _open_for(team, member.id)
    return [
        Mail(ask.question_key, ask.asker, ask.to, _question_text(ask, member), ask.asked_at, is_question=True)
        for ask in (open_asks[:1] if member.session else open_asks)
        if ask.question_key not in member.delivered_news
    ]


def withdrawals_for(team: Team, member: Member) -> list[str]:
    """Returns the keys of the questions that would cost a member a run, although nobody waits any more."""
    ended = (ask for ask in team.asks if ask.to == member.id and not ask.is_open)
    return [ask.question_key for ask in ended if _is_unsent(ask, member)]


def letters_for(team: Team, member: Member, awaited: frozenset[str]) -> list[Letter]:
    """Returns how each of a member's asks has ended, except those in `awaited`, which a call will return."""
    if member.session and not takes_news(member.session):
        return []
    return [
        Letter(ask.answer_key, member.id, f"You asked {ask.to}: {one_line(ask.text, 200)}\n{report(ask)}")
        for ask in team.asks
        if ask.asker == member.id and not (ask.is_open or ask.key in awaited or _was_returned(ask, member))
    ]


def report(ask: MemberQuestion) -> str:
    """Tells the asker's model how an ask has ended."""
    return ask.failure or f"{ask.to} answers:\n{ask.answer}"


def timed_out(ask: MemberQuestion, session: Session | None) -> MemberQuestion:
    """Ends an ask at its deadline, and says what holds up the `session` that was asked, if anything does."""
    failure = f"{ask.to} did not answer within {round(ask.deadline - ask.asked_at, 3):g} s."
    if session and session.state is State.NEEDS_INPUT:
        failure += " It is waiting for the user's answer to a question."
    elif session and session.state is State.QUEUED and session.run and session.run.wait:
        failure += f" It is queued. {session.run.wait.text}."
    return evolve(ask, failure=failure, is_overdue=True)


def _as_it_stands(team: Team, ask: MemberQuestion, situation: Situation) -> MemberQuestion:
    members = situation.members
    member = members.get(ask.to)
    if members.is_gone(ask.to):
        return evolve(ask, failure=f"{ask.to} was deleted before it answered.")
    session = member.session if member and ask.question_key in member.delivered_news else None
    # A model often just says its answer, and a session outside the team has no tool to give it with.
    if session and (words := _words_in_answer(session)) is not None:
        return (
            evolve(ask, answer=words)
            if words
            else evolve(ask, failure=f"{ask.to} ended its turn without a word.")
        )
    if situation.now >= ask.deadline:
        return timed_out(ask, members.sessions.get(ask.to))
    # The user's own Pi may be away, and come back in time.
    return evolve(ask, failure=_obstacle(team, ask, member, members)) if member else ask


def _words_in_answer(session: Session) -> str | None:
    """Returns what ended the session's turn after the question that it was given, once something has."""
    if session.membership.spoken_answer is not None:
        return session.membership.spoken_answer
    # A response that came as the supervisor was killed is known only as the last text.
    if session.run is None and session.state not in (State.FAILED, State.STOPPED):
        return session.conversation.last_text or ""
    return None


def _obstacle(team: Team, ask: MemberQuestion, member: Member, members: Members) -> str | None:
    """Says why the member can't answer while the asker waits, if that is so."""
    session = member.session
    if session and session.run is None and not takes_news(session):
        state = "done" if session.state is State.COMPLETED else session.state
        return f"{member.id} is {state}, so it can't answer. Only a reply from the user revives it."
    if session and session.family.deferred:
        return f"{member.id} has not started, as it follows another session. Send it mail instead."
    has_question = ask.question_key in member.delivered_news
    # Waking it would take its question off the board before the user had seen it.
    if session and session.outcome.question and not (session.run or has_question or ask.asker == USER):
        return f"{member.id} is waiting for the user's answer to a question. Send it mail instead."
    if session and not (has_question or takes_mail(session, listening=True, from_user=ask.asker == USER)):
        return f"{member.id} has heard from other sessions as often as it may until the user replies to it."
    if ask.asker in _all_awaited_by(team, member.id, members):
        return (
            f"{member.id} is itself waiting for you, so it can't answer now. "
            "Answer any question that you were asked, or finish your work, and then ask again."
        )
    return None


def _all_awaited_by(team: Team, member: str, members: Members) -> set[str]:
    """Returns the ids of all whom a member waits for, directly or through others."""
    found: set[str] = set()
    unvisited = [member]
    while unvisited:
        new = set(_awaited_by(team, unvisited.pop(), members)) - found
        found |= new
        unvisited += new
    return found


def _awaited_by(team: Team, member: str, members: Members) -> Iterator[str]:
    """Yields those whom a member has asked, the children that it waits for, and its checkout's writer."""
    yield from (ask.to for ask in team.asks if ask.is_open and ask.asker == member)
    session = members.sessions.get(member)
    if session is None:
        return
    if session.worker and session.worker.waits > len(session.worker.asking):
        children = (
            members.sessions.get(child)
            for children in session.family.delegations.values()
            for child in children
        )
        yield from (child.id for child in children if child and child.run)
    if session.writer and session.work.checkout and not session.is_writing:
        for other in members.sessions.values():
            if other.work.checkout == session.work.checkout and other.is_writing:
                yield other.id


def _is_needed(ask: MemberQuestion, situation: Situation) -> bool:
    if ask.key in situation.awaited_asks or _is_unsent(ask, situation.members.get(ask.to)):
        return True
    if ask.asker == USER:
        # A verb whose supervisor was killed comes back for its answer, until its deadline.
        return situation.now < ask.deadline
    members = situation.members
    is_stale = situation.now >= ask.deadline + MAIL_SECONDS
    return not (is_stale or members.is_gone(ask.asker) or members.has_had(ask.asker, ask.answer_key))


def _is_unsent(ask: MemberQuestion, member: Member | None) -> bool:
    return bool(member and member.session and unsent_mail(member.session, ask.question_key))


def _is_answer_owed(ask: MemberQuestion, members: Members) -> bool:
    asker = members.get(ask.asker)
    return ask.answer is not None and asker is not None and not _was_returned(ask, asker)


def _was_returned(ask: MemberQuestion, asker: Member) -> bool:
    """True if the ask's end is in a tool's result, even one that Pi has yet to record."""
    unrecorded = asker.session.family.unrecorded_news if asker.session else ()
    return ask.answer_key in asker.delivered_news or any(token == ask.answer_key for _, token in unrecorded)


def _question_text(ask: MemberQuestion, member: Member) -> str:
    how = f"Answer now with board_team (answer, member {ask.asker}), and then go on with any work of yours."
    if not member.in_team:
        how = "The message that ends your turn is sent as the answer."
    return f"{ask.text}\n\nThis is a question, and its sender is waiting. {how}"


def _replace(team: Team, ask: MemberQuestion) -> None:
    team.asks = [ask if each.key == ask.key else each for each in team.asks]
