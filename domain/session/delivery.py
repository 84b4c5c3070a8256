"""Transitions that deliver the replies in a session's outbox to Pi.

One reply is in flight at a time, and it leaves the outbox only once Pi's session file has it. The
order is: find the end of the file (`located`), give Pi the reply (`prompted`), hear Pi announce it
(`user_message`), and find it in the file (`confirmed`). The end is stored first, so after a crash the user
messages past it show whether the reply arrived, and no text is ever compared.
"""

from typing import Literal

from attrs import frozen

from ..policy import RETRY_DELAY
from . import summaries
from .effects import ClearQueue, Confirm, Deliver
from .inputs import Event, Stored, handles
from .parts.conversation import Flight, Reply
from .record import Session
from .transition import Transition

# Seconds to wait after an extension's command, which often starts a run a moment after it has returned.
_AFTER_COMMAND = 0.3


def next_reply(session: Session, *, busy: bool) -> Reply | None:
    """Returns the first reply that can be delivered now. While `busy`, follow-ups can't."""
    return next((reply for reply in session.conversation.outbox if not (busy and reply.follow_up)), None)


@frozen
class Located(Event):
    """The session file ends at `offset`, so the reply about to be delivered will be found after it."""

    reply_id: str
    offset: int


@handles(Stored.SOON)
def located(transition: Transition, event: Located) -> None:
    """Puts the reply in flight, unless the session file has vanished."""
    conversation, worker = transition.session.conversation, transition.session.worker
    file_existed = conversation.audited_to or (worker and worker.wrote)
    if file_existed and not event.offset:
        # Pi would append to a file with no header, which it then could not open.
        transition.fail(f"The session file {conversation.file} is gone. Restore it, or start a new session.")
        conversation.audited_to = conversation.audited_to or 1
        transition.end(sweep=False)
        return
    conversation.flight = Flight(event.reply_id, event.offset)
    if worker and not worker.busy:
        worker.heard = transition.context.awake
    reply = next(reply for reply in conversation.outbox if reply.id == event.reply_id)
    transition.effects.append(Deliver(reply))


@frozen
class Unsaved(Event):
    """The store could not take the mark that must precede a delivery."""

    reason: str


@handles(Stored.SOON)
def unsaved(transition: Transition, event: Unsaved) -> None:
    _try_later(transition, f"Waiting to deliver: {event.reason}")


@frozen
class Prompted(Event):
    """Pi has accepted the reply in flight.

    It started a run with it, queued it to steer the run under way, or had an extension handle it.
    """

    disposition: Literal["started", "queued", "handled"]
    # How many steering messages from elsewhere wait in front of it.
    ahead: int = 0


@handles(Stored.SOON)
def prompted(transition: Transition, event: Prompted) -> None:
    """Records how Pi took the reply. One that an extension handled counts as delivered at once."""
    flight, run = transition.session.conversation.flight, transition.session.run
    if flight is None:
        return
    if event.disposition == "handled":
        mark_delivered(transition.session)
        if run:
            run.not_before = max(run.not_before, transition.context.awake + _AFTER_COMMAND)
    else:
        flight.disposition = event.disposition
        flight.ahead = flight.seen + event.ahead


@frozen
class PromptRejected(Event):
    """Pi has refused the reply in flight. If the cause is `transient`, it is sent again later."""

    error: str
    transient: bool


@handles(Stored.SOON)
def rejected(transition: Transition, event: PromptRejected) -> None:
    if event.transient:
        _try_later(transition, None)
        return
    transition.session.conversation.flight = None
    transition.fail(event.error)
    # Pi reads logins when it starts, so the remedy needs a new Pi.
    transition.end(sweep=False)


@frozen
class UserMessage(Event):
    """Pi has added a user's message to the conversation."""

    text: str = ""


@handles(Stored.SOON)
def user_message(transition: Transition, _: UserMessage) -> None:
    """Counts a message that Pi announced, and looks in the file once that may be the reply in flight."""
    flight = transition.session.conversation.flight
    if flight is None:
        return
    flight.seen += 1
    if flight.disposition is None:
        # Pi has not even accepted our reply yet, so this message is someone else's.
        flight.ahead = flight.seen
    elif flight.seen > flight.ahead:
        transition.effects.append(Confirm())


@frozen
class Confirmed(Event):
    """The session file was searched for the reply in flight. `recorded` says whether it is there."""

    recorded: bool


@handles(Stored.SOON)
def confirmed(transition: Transition, event: Confirmed) -> None:
    """Completes the delivery if the session file has the reply, and fails the run if it doesn't."""
    session, conversation = transition.session, transition.session.conversation
    if not event.recorded:
        transition.fail(f"Pi could not write {conversation.file}. Free some disk space, then resume.")
        transition.end(sweep=False)
        return
    summaries.outdate(session)
    for reply in conversation.outbox:
        if conversation.flight and reply.id == conversation.flight.reply_id:
            summaries.note(session, f"User: {reply.text[:600]}")
    mark_delivered(session)
    if session.worker:
        session.worker.wrote = True
    if run := session.run:
        run.begun = True
        run.checked = run.reviewed = False
        run.last = None


def run_settled(transition: Transition) -> None:
    """Deals with a reply that is still in flight when Pi falls idle.

    One that Pi queued and never took is taken back, to be sent afresh. One that started the run is
    looked for in the file.
    """
    flight = transition.session.conversation.flight
    if flight and flight.disposition == "queued":
        transition.session.conversation.flight = None
        transition.effects.append(ClearQueue())
    elif flight and flight.disposition == "started":
        transition.effects.append(Confirm())


def mark_delivered(session: Session) -> None:
    """Takes the reply in flight, if there is one, out of the outbox."""
    conversation = session.conversation
    if flight := conversation.flight:
        conversation.outbox = tuple(reply for reply in conversation.outbox if reply.id != flight.reply_id)
        conversation.flight = None


def _try_later(transition: Transition, status: str | None) -> None:
    """Gives up this attempt at delivery. The row shows `status` until the next."""
    transition.session.conversation.flight = None
    if run := transition.session.run:
        run.not_before = transition.context.awake + RETRY_DELAY
        run.status = status
