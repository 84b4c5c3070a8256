"""Transitions for a session's fence. A Pi can't change sides, so it is replaced between two steps."""

from attrs import evolve

from . import events
from .effects import Pause
from .step import Step


def chosen(step: Step, event: events.FenceChosen) -> None:
    step.session.fence = evolve(step.session.fence, is_on=event.is_on)


def advance(step: Step) -> None:
    """Ends a Pi that is on the wrong side of the fence, as soon as that cuts nothing short."""
    session, worker = step.session, step.session.worker
    if not (worker and worker.ready) or worker.is_fenced == session.is_behind_fence or worker.pausing:
        return
    if session.terminal.attached or worker.background.agents or worker.background.waking:
        return
    if session.conversation.dialogs:
        # The answer reaches the next Pi as a reply.
        step.end(sweep=False)
    elif worker.busy:
        worker.pausing = True
        step.effects.append(Pause(eager=False))
    elif not (session.conversation.flight or (session.run and session.run.job)):
        step.end(sweep=False)
