"""Transitions for what other sessions do to this one: its children, and its team."""

from collections.abc import Mapping

from attrs import evolve

from ..errors import Refusal
from ..policy import MAIL_BETWEEN_REPLIES, WAKES_BETWEEN_REPLIES
from . import events
from .effects import Pause
from .record import Reply, Session, State
from .step import Step


def delegated(step: Step, event: events.Delegated) -> None:
    step.session.batches = step.session.batches | {event.batch: event.children}


def waiting(step: Step, event: events.Waiting) -> None:
    """A parent gives up its slot while it waits, and queues for one afterwards."""
    worker, run = step.session.worker, step.session.run
    if worker and run:
        worker.waits = max(worker.waits + (1 if event.begins else -1), 0)
        run.admitted = event.begins or bool(worker.waits)


def handed(step: Step, event: events.Handed) -> None:
    """News in a tool's result counts as told only once Pi has recorded that."""
    step.session.handed += tuple((event.call, token) for token in event.tokens)


def settle_handed(session: Session, recorded: frozenset[str] | None = None) -> None:
    """`recorded` has the calls whose results are in the file; None means all."""
    session.told += tuple(token for call, token in session.handed if recorded is None or call in recorded)
    session.handed = ()


def takes_news(session: Session) -> bool:
    """News waits for a session that a person has halted or put away, or that failed."""
    return not session.archived and session.state not in (State.STOPPED, State.FAILED, State.COMPLETED)


def forebears(session_id: str, sessions: Mapping[str, Session]) -> set[str]:
    """Itself, its parent, the step whose place it took, and theirs."""
    if (session := sessions.get(session_id)) is None:
        return {session_id}
    earlier = filter(None, (session.succeeds, session.lineage.parent if session.lineage else None))
    return {session_id}.union(*(forebears(each, sessions) for each in earlier))


def told(step: Step, event: events.Told) -> None:
    session = step.session
    if set(event.tokens) <= set(session.told):
        return
    if not (
        takes_news(session) or (event.urgent and session.state is not State.STOPPED and not session.archived)
    ):
        raise Refusal(f"{session.id} is {session.state}.")
    _post(step, event.tokens, event.text)


def mailed(step: Step, event: events.Mailed) -> None:
    session = step.session
    if event.key in session.told:
        return
    if not takes_mail(session, listening=event.listening, from_user=event.from_user):
        raise Refusal(f"{session.id} is not taking mail.")
    if not event.from_user:
        session.mail_taken += 1
        session.mail_wakes += session.run is None
    _post(step, (event.key,), event.text)


def takes_mail(session: Session, *, listening: bool, from_user: bool) -> bool:
    """The counts start again at a person's reply, so sessions can't keep each other going for ever."""
    if (
        session.launch.shell
        or session.deferred
        or not (from_user or session.mail_taken < MAIL_BETWEEN_REPLIES)
    ):
        return False
    if session.run:
        return True
    return listening and takes_news(session) and (from_user or session.mail_wakes < WAKES_BETWEEN_REPLIES)


def _post(step: Step, tokens: tuple[str, ...], text: str) -> None:
    session = step.session
    session.told += tokens
    session.outbox += (Reply(f"news-{len(session.told)}", f"[agent-board] {text}"),)
    step.begin_run()


def progressed(step: Step, event: events.Progressed) -> None:
    step.session.progress = event.text


def briefed(step: Step, event: events.Briefed) -> None:
    session, worker = step.session, step.session.worker
    session.awaiting = event.awaiting
    session.unread = session.unread or bool(event.awaiting)
    session.launch = evolve(session.launch, check=event.check or session.launch.check)
    if event.member and not session.launch.team:
        session.launch = evolve(session.launch, team=True)
        # Pi takes its tools when it starts.
        if worker and worker.busy and not session.attached:
            worker.pausing = True
            step.effects.append(Pause(eager=False))
        elif worker and not session.attached:
            step.end(sweep=False)
