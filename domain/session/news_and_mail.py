"""Transitions for what other sessions do to this one: its children, and its team."""

from collections.abc import Mapping

from attrs import evolve

from ..errors import Code, Refusal
from ..policy import MAIL_BETWEEN_REPLIES, WAKES_BETWEEN_REPLIES
from . import events
from .effects import Pause
from .parts.conversation import Reply
from .record import Session
from .state import State
from .step import Step


def delegated(step: Step, event: events.Delegated) -> None:
    step.session.family.batches = step.session.family.batches | {event.batch: event.children}


def waiting(step: Step, event: events.Waiting) -> None:
    """A parent gives up its slot while it waits, and queues for one afterwards."""
    worker, run = step.session.worker, step.session.run
    if worker and run:
        worker.waits = max(worker.waits + (1 if event.begins else -1), 0)
        run.admitted = event.begins or bool(worker.waits)


def news_returned(step: Step, event: events.NewsReturned) -> None:
    """News in a tool's result counts as told only once Pi has recorded that."""
    step.session.family.unrecorded_news += tuple((event.call, token) for token in event.tokens)


def settle_returned_news(session: Session, recorded: frozenset[str] | None = None) -> None:
    """`recorded` has the calls whose results are in the file; None means all."""
    session.family.delivered_news += tuple(
        token for call, token in session.family.unrecorded_news if recorded is None or call in recorded
    )
    session.family.unrecorded_news = ()


def takes_news(session: Session) -> bool:
    """News waits for a session that a person has halted or put away, or that failed."""
    return not session.archived and session.state not in (State.STOPPED, State.FAILED, State.COMPLETED)


def forebears(session_id: str, sessions: Mapping[str, Session]) -> set[str]:
    """Itself, its parent, the step whose place it took, and theirs."""
    if (session := sessions.get(session_id)) is None:
        return {session_id}
    earlier = filter(
        None, (session.family.succeeds, session.family.lineage.parent if session.family.lineage else None)
    )
    return {session_id}.union(*(forebears(each, sessions) for each in earlier))


def news_arrived(step: Step, event: events.NewsArrived) -> None:
    session = step.session
    if set(event.tokens) <= set(session.family.delivered_news):
        return
    if not (
        takes_news(session) or (event.urgent and session.state is not State.STOPPED and not session.archived)
    ):
        raise Refusal(f"{session.id} is {session.state}.", Code.WRONG_STATE)
    _post(step, event.tokens, event.text)


def mail_arrived(step: Step, event: events.MailArrived) -> None:
    session = step.session
    if event.key in session.family.delivered_news:
        return
    if not takes_mail(session, listening=event.listening, from_user=event.from_user):
        raise Refusal(f"{session.id} is not taking mail.", Code.WRONG_STATE)
    if not event.from_user:
        session.membership.mail_taken += 1
        session.membership.mail_wakes += session.run is None
    _post(step, (event.key,), event.text)


def takes_mail(session: Session, *, listening: bool, from_user: bool) -> bool:
    """The counts start again at a person's reply, so sessions can't keep each other going for ever."""
    if (
        session.launch.shell
        or session.family.deferred
        or not (from_user or session.membership.mail_taken < MAIL_BETWEEN_REPLIES)
    ):
        return False
    if session.run:
        return True
    return (
        listening
        and takes_news(session)
        and (from_user or session.membership.mail_wakes < WAKES_BETWEEN_REPLIES)
    )


def _post(step: Step, tokens: tuple[str, ...], text: str) -> None:
    session = step.session
    session.family.delivered_news += tokens
    session.conversation.outbox += (
        Reply(f"news-{len(session.family.delivered_news)}", f"[agent-board] {text}"),
    )
    step.begin_run()


def progressed(step: Step, event: events.Progressed) -> None:
    step.session.family.progress = event.text


def briefed(step: Step, event: events.Briefed) -> None:
    session, worker = step.session, step.session.worker
    session.membership.awaited_signature = event.awaiting
    session.unread = session.unread or bool(event.awaiting)
    session.launch = evolve(session.launch, check=event.check or session.launch.check)
    if event.member and not session.launch.team:
        session.launch = evolve(session.launch, team=True)
        # Pi takes its tools when it starts.
        if worker and worker.busy and not session.terminal.attached:
            worker.pausing = True
            step.effects.append(Pause(eager=False))
        elif worker and not session.terminal.attached:
            step.end(sweep=False)
