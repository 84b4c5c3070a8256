"""Transitions for what other sessions do to this one: news from its children, and mail from its team.

Each piece of news or mail has a token, by which the session remembers that it has been given it.
"""

from collections.abc import Mapping
from dataclasses import replace

from attrs import frozen

from ..errors import Code, Refusal
from ..policy import MAIL_BETWEEN_REPLIES, WAKES_BETWEEN_REPLIES
from . import review_gate
from .effects import Pause
from .inputs import Event, Stored, handles
from .parts.conversation import Reply
from .record import Session
from .state import State
from .transition import Transition


@frozen
class Delegated(Event):
    """The session has started these children."""

    delegation_id: str
    children: tuple[str, ...]


@handles(Stored.OR_REFUSED)
def delegated(transition: Transition, event: Delegated) -> None:
    family = transition.session.family
    # Drafts share the dictionary, so it is replaced and not changed in place.
    family.delegations = family.delegations | {event.delegation_id: event.children}


@frozen
class WaitsForOthers(Event):
    """One of the session's tool calls begins or ceases to wait for other sessions."""

    begins: bool
    # The id of the member whose answer it waits for. None means that it waits for children.
    answer_from: str | None = None


@handles(Stored.SOON)
def waiting(transition: Transition, event: WaitsForOthers) -> None:
    """Counts the tool calls that wait. A parent gives up its slot for them, and queues for one afterwards."""
    worker, run = transition.session.worker, transition.session.run
    if worker is None:
        return
    if event.answer_from and not event.begins:
        # A verb's wait can end after the Pi that ran the verb has been replaced.
        if event.answer_from not in worker.asking:
            return
        position = worker.asking.index(event.answer_from)
        worker.asking = worker.asking[:position] + worker.asking[position + 1 :]
    if event.begins and run:
        worker.waits += 1
        worker.asking += (event.answer_from,) if event.answer_from else ()
        run.admitted = True
    elif not event.begins:
        worker.waits = max(worker.waits - 1, 0)
        if run:
            run.admitted = bool(worker.waits)


@frozen
class NewsReturned(Event):
    """The tool call `call` is returning news from the session's children, which `tokens` identify."""

    call: str
    tokens: tuple[str, ...]


@handles(Stored.OR_REFUSED)
def news_returned(transition: Transition, event: NewsReturned) -> None:
    """Remembers news that is in a tool's result. It counts as delivered only once Pi has recorded that."""
    transition.session.family.unrecorded_news += tuple((event.call, token) for token in event.tokens)


def settle_returned_news(session: Session, recorded: frozenset[str] | None = None) -> None:
    """Counts the news in recorded tool results as delivered, and leaves the rest to be given again.

    `recorded` has the ids of the calls whose results are in the session file. None means all.
    """
    family = session.family
    family.delivered_news += tuple(
        token for call, token in family.unrecorded_news if recorded is None or call in recorded
    )
    family.unrecorded_news = ()


def takes_news(session: Session) -> bool:
    """True unless a person has halted the session or put it away, or it failed. Then news has to wait."""
    return not session.archived and session.state not in (State.STOPPED, State.FAILED, State.COMPLETED)


def forebears(session_id: str, sessions: Mapping[str, Session]) -> set[str]:
    """Returns the ids of a session, its parent and the step whose place it took, and so on upwards."""
    found = {session_id}
    if session := sessions.get(session_id):
        family = session.family
        parent = family.lineage.parent if family.lineage else None
        for earlier in filter(None, (family.succeeds, parent)):
            found |= forebears(earlier, sessions)
    return found


@frozen
class NewsArrived(Event):
    """There is news from the session's children, to be given to it as a reply. `tokens` identify it."""

    text: str
    tokens: tuple[str, ...]
    # It is a person's doing, and so revives even a session that failed or is done.
    urgent: bool = False


@handles(Stored.OR_REFUSED)
def news_arrived(transition: Transition, event: NewsArrived) -> None:
    session = transition.session
    if set(event.tokens) <= set(session.family.delivered_news):
        return
    revives = event.urgent and session.state is not State.STOPPED and not session.archived
    if not takes_news(session) and not revives:
        raise Refusal(f"{session.id} is {session.state}.", Code.WRONG_STATE)
    _post(transition, event.tokens, event.text)


@frozen
class MailArrived(Event):
    """There is mail from the session's team. Only a `listening` session is woken by it."""

    key: str
    text: str
    listening: bool
    from_user: bool
    is_question: bool = False


@handles(Stored.OR_REFUSED)
def mail_arrived(transition: Transition, event: MailArrived) -> None:
    session = transition.session
    if event.key in session.family.delivered_news:
        return
    if not takes_mail(session, listening=event.listening, from_user=event.from_user):
        raise Refusal(f"{session.id} is not taking mail.", Code.WRONG_STATE)
    if not event.from_user:
        session.membership.mail_taken += 1
        if session.run is None:
            session.membership.mail_wakes += 1
    if event.is_question:
        session.membership.question, session.membership.spoken_answer = event.key, None
    at_rest = transition.outcome_at_rest() if session.run is None else None
    _post(transition, (event.key,), event.text)
    if at_rest:
        transition.begin_run().before = at_rest


def note_closing_words(session: Session, text: str) -> None:
    """Keeps the first words that end a turn after a question. Later ones are about other mail or replies."""
    membership = session.membership
    question = membership.question
    if question and membership.spoken_answer is None and _reply_with(session, question) is None:
        membership.spoken_answer = text


@frozen
class MailWithdrawn(Event):
    """Mail that the session has taken is no longer worth reading, if it has yet to reach the model."""

    key: str


@handles(Stored.OR_REFUSED)
def mail_withdrawn(transition: Transition, event: MailWithdrawn) -> None:
    """Takes mail out of the outbox. A run that was begun for it alone then ends without asking the model."""
    conversation = transition.session.conversation
    if unsent := unsent_mail(transition.session, event.key):
        conversation.outbox = tuple(reply for reply in conversation.outbox if reply != unsent)


def unsent_mail(session: Session, key: str) -> Reply | None:
    """Returns the reply that holds the mail with this key, if that has yet to be given to Pi."""
    reply, flight = _reply_with(session, key), session.conversation.flight
    return None if reply and flight and flight.reply_id == reply.id else reply


def _reply_with(session: Session, key: str) -> Reply | None:
    """Returns the reply in the outbox that holds the mail with this key."""
    delivered = session.family.delivered_news
    reply_id = _reply_id(delivered.index(key) + 1) if key in delivered else None
    return next((reply for reply in session.conversation.outbox if reply.id == reply_id), None)


def takes_mail(session: Session, *, listening: bool, from_user: bool) -> bool:
    """True if mail can be given to the session now, either in its run or by waking it.

    Mail from other sessions is limited, and the counts start again only at a person's reply, so that
    sessions can't keep each other going for ever.
    """
    if session.launch.shell or session.family.deferred or session.plan:
        return False
    may_take = from_user or session.membership.mail_taken < MAIL_BETWEEN_REPLIES
    if session.run:
        return may_take
    may_wake = from_user or session.membership.mail_wakes < WAKES_BETWEEN_REPLIES
    return may_take and may_wake and listening and takes_news(session)


def _post(transition: Transition, tokens: tuple[str, ...], text: str) -> None:
    """Counts news or mail as delivered, and queues its text as a reply from the board."""
    family = transition.session.family
    family.delivered_news += tokens
    reply = Reply(_reply_id(len(family.delivered_news)), f"[agent-board] {text}")
    transition.session.conversation.outbox += (reply,)
    transition.begin_run()


def _reply_id(tokens_so_far: int) -> str:
    return f"news-{tokens_so_far}"


@frozen
class Progressed(Event):
    """The session, a child, has told its parent how its run is going."""

    text: str


@handles(Stored.SOON)
def progressed(transition: Transition, event: Progressed) -> None:
    transition.session.family.progress = event.text


@frozen
class Briefed(Event):
    """The session's team says what it needs of the session now."""

    member: bool
    # Says which signature of the user's its card waits for.
    awaiting: str | None
    # A command that becomes the session's check.
    check: str | None
    # It holds a card whose plan is not approved yet.
    planning: bool = False
    # The plan against which its work is to be reviewed.
    approved_plan: str | None = None


@handles(Stored.SOON)
def briefed(transition: Transition, event: Briefed) -> None:
    """Records what the team needs of the session, and gives a new member the team's tools."""
    session = transition.session
    session.membership.awaited_signature = event.awaiting
    if (
        session.run
        and session.run.job == "review"
        and event.approved_plan != session.membership.approved_plan
    ):
        review_gate.outdate(session)
    session.membership.planning, session.membership.approved_plan = event.planning, event.approved_plan
    if event.awaiting:
        session.unread = True
    if event.check:
        session.launch = replace(session.launch, check=event.check)
    if event.member and not session.launch.team:
        session.launch = replace(session.launch, team=True)
        _restart_for_new_tools(transition)


def _restart_for_new_tools(transition: Transition) -> None:
    """Ends Pi between steps, unless someone is attached, since Pi takes its tools only when it starts."""
    worker = transition.session.worker
    if worker is None or transition.session.terminal.attached:
        return
    if worker.busy or worker.background.agents:
        worker.pausing = True
        transition.effects.append(Pause(eager=False))
    else:
        transition.end(sweep=False)


@frozen
class Sweep(Event):
    """The session's parent was stopped, so all that the session started is to be ended."""


@handles(Stored.SOON)
def sweep(transition: Transition, _: Sweep) -> None:
    transition.end(sweep=True)
