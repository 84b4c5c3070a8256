"""The outbox: one reply in flight, and it leaves only once the session file has it."""

from ..policy import RETRY_DELAY
from . import events, summaries
from .effects import ClearQueue, Confirm, Deliver
from .parts.conversation import Flight, Reply
from .record import Session
from .step import Step

_AFTER_COMMAND = 0.3


def next_reply(session: Session, *, busy: bool) -> Reply | None:
    return next((reply for reply in session.conversation.outbox if not (busy and reply.follow_up)), None)


def located(step: Step, event: events.Located) -> None:
    session = step.session
    if not event.offset and (session.conversation.audited_to or (session.worker and session.worker.wrote)):
        # Pi would append to a file with no header, which it then could not open.
        step.fail(
            f"The session file {session.conversation.file} is gone. Restore it, or start a new session."
        )
        session.conversation.audited_to = session.conversation.audited_to or 1
        step.end(sweep=False)
        return
    session.conversation.flight = Flight(event.reply_id, event.offset)
    if session.worker and not session.worker.busy:
        session.worker.heard = step.context.awake
    step.effects.append(
        Deliver(next(reply for reply in session.conversation.outbox if reply.id == event.reply_id))
    )


def unsaved(step: Step, event: events.Unsaved) -> None:
    _try_later(step, f"Waiting to deliver: {event.reason}")


def prompted(step: Step, event: events.Prompted) -> None:
    if (flight := step.session.conversation.flight) is None:
        return
    if event.disposition == "handled":
        land(step.session)
        if run := step.session.run:
            # A command often starts a run a moment after it has returned.
            run.not_before = max(run.not_before, step.context.awake + _AFTER_COMMAND)
    else:
        flight.disposition, flight.ahead = event.disposition, flight.seen + event.ahead


def rejected(step: Step, event: events.PromptRejected) -> None:
    if event.transient:
        _try_later(step, None)
    else:
        step.session.conversation.flight = None
        step.fail(event.error)
        # Pi reads logins when it starts, so the remedy needs a new one.
        step.end(sweep=False)


def user_message(step: Step, _: events.UserMessage) -> None:
    if flight := step.session.conversation.flight:
        flight.seen += 1
        if flight.disposition and flight.seen > flight.ahead:
            step.effects.append(Confirm())
        elif flight.disposition is None:
            # Before Pi has even accepted ours, so it is someone else's.
            flight.ahead = flight.seen


def confirmed(step: Step, event: events.Confirmed) -> None:
    session = step.session
    if event.recorded:
        summaries.outdate(session)
        for reply in session.conversation.outbox:
            if session.conversation.flight and reply.id == session.conversation.flight.reply_id:
                summaries.note(session, f"User: {reply.text[:600]}")
        land(session)
        if session.worker:
            session.worker.wrote = True
        if session.run:
            session.run.begun, session.run.checked, session.run.last = True, False, None
    else:
        step.fail(f"Pi could not write {session.conversation.file}. Free some disk space, then resume.")
        step.end(sweep=False)


def run_settled(step: Step) -> None:
    """A reply that Pi accepted and never took is taken back, to be sent afresh."""
    flight = step.session.conversation.flight
    if flight and flight.disposition == "queued":
        step.session.conversation.flight = None
        step.effects.append(ClearQueue())
    elif flight and flight.disposition == "started":
        step.effects.append(Confirm())


def land(session: Session) -> None:
    if flight := session.conversation.flight:
        session.conversation.outbox = tuple(
            reply for reply in session.conversation.outbox if reply.id != flight.reply_id
        )
        session.conversation.flight = None


def _try_later(step: Step, status: str | None) -> None:
    step.session.conversation.flight = None
    if run := step.session.run:
        run.not_before, run.status = step.context.awake + RETRY_DELAY, status
