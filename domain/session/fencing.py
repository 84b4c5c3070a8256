"""Transitions for a session's fence. A Pi can't change sides, so it is replaced between two steps."""

from attrs import evolve

from . import events
from .effects import Pause
from .step import Step


def chosen(step: Step, event: events.FenceChosen) -> None:
    step.session.fence = evolve(step.session.fence, is_on=event.is_on)
    if step.session.worker and event.has_grown:
        step.session.worker.has_gap_in_fence = True


def advance(step: Step) -> None:
    """Ends a Pi that has the wrong fence, or none, as soon as that cuts nothing short."""
    session, worker = step.session, step.session.worker
    if not (worker and worker.ready) or worker.pausing:
        return
    if worker.is_fenced == session.is_behind_fence and not worker.has_gap_in_fence:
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
