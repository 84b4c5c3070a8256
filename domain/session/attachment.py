"""Transitions for a person at the session's own terminal."""

from ..errors import Code, Refusal
from ..text import one_line
from . import events
from .effects import Pause, Spawn
from .parts.run import WorkerState
from .state import State
from .step import Step
from .summaries import outdate


def attached(step: Step, event: events.Attached) -> None:
    session, worker = step.session, step.session.worker
    if session.archived:
        raise Refusal(
            f"{session.id} is deleted. Run `agent-board restore {session.id}` first.", Code.WRONG_STATE
        )
    if session.launch.shell:
        raise Refusal(
            f"{session.id} is a shell job, so it has no Pi. Peek at it, or use `agent-board logs -f`.",
            Code.WRONG_STATE,
        )
    if session.family.deferred:
        raise Refusal(
            f"{session.id} is waiting for the step before it. Attach when it has started.", Code.WRONG_STATE
        )
    session.terminal.attached, session.terminal.detached_because, session.unread = True, None, False
    if event.interrupt and session.run and not (worker and worker.hosted):
        step.halt("Interrupted to attach")
        step.end(sweep=False)


def detached(step: Step, _: events.Detached) -> None:
    step.session.terminal.attached = step.session.unread = False
    if step.session.worker:
        step.session.worker.heard = step.context.awake


def advance(step: Step) -> None:
    """Gets a hosted Pi for whoever is attached, without cutting a step short."""
    session, worker, run = step.session, step.session.worker, step.session.run
    if not session.terminal.attached or step.context.closing:
        return
    if worker is None:
        ready = session.work.worktree is None or (
            session.work.worktree.status == "ready" and not (run and run.job == "prepare")
        )
        if ready:
            session.worker = WorkerState(heard=step.context.awake)
            step.effects.append(Spawn())
    elif worker.hosted or not worker.pid or worker.pausing:
        return
    elif worker.busy:
        worker.pausing = True
        step.effects.append(Pause(eager=False))
    elif not (session.conversation.flight or session.conversation.dialogs or (run and run.job)):
        step.end(sweep=False)


def quit_pi(step: Step, _: events.Quit) -> None:
    if step.session.run and step.session.worker and step.session.worker.busy:
        step.halt("Pi was quit in the middle of a run")
    step.end(sweep=False)


def drafted(step: Step, event: events.Drafted) -> None:
    step.session.terminal.editor_text = event.text


def renamed(step: Step, event: events.Renamed) -> None:
    session = step.session
    # Pi also reports the names that we give it.
    if event.name and event.name not in (
        session.conversation.name_in_file,
        *(session.worker.names if session.worker else ()),
    ):
        session.name, session.conversation.name_in_file, session.summary.named = (
            one_line(event.name),
            event.name,
            True,
        )


def model_changed(step: Step, event: events.ModelChanged) -> None:
    step.session.conversation.model = event.model


def switched(step: Step, event: events.Switched) -> None:
    """The row follows Pi to another conversation. The old one stays in Pi's /resume."""
    session = step.session
    session.conversation.file, session.conversation.pi_id, session.conversation.owns_file = (
        event.file,
        event.session_id,
        event.created,
    )
    session.conversation.audited, session.conversation.audited_to = session.conversation.usage, event.size
    session.conversation.name_in_file, session.conversation.last_text = event.name, event.last_text
    session.name = one_line(event.name) if event.name else session.name
    session.conversation.flight, session.outcome.error, session.outcome.question, session.outcome.options = (
        None,
        None,
        None,
        (),
    )
    if session.worker:
        session.worker.wrote = False
    outdate(session)
    step.settle(State.IDLE)
