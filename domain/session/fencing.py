"""Transitions for a session's fence. A Pi can't change sides, so it is replaced between two steps."""

from attrs import evolve, frozen

from .effects import Pause
from .inputs import Event, Stored, handles
from .transition import Transition


@frozen
class FenceChosen(Event):
    """The settings and this machine have been looked at again, to see whether the session has a fence."""

    is_on: bool
    # It has more to cover than when the session's Pi was started.
    has_grown: bool = False


@handles(Stored.SOON)
def chosen(transition: Transition, event: FenceChosen) -> None:
    transition.session.fence = evolve(transition.session.fence, is_on=event.is_on)
    if transition.session.worker and event.has_grown:
        transition.session.worker.has_gap_in_fence = True


def advance(transition: Transition) -> None:
    """Ends a Pi that has the wrong fence, or none, as soon as that cuts nothing short."""
    session, worker = transition.session, transition.session.worker
    if not (worker and worker.ready) or worker.pausing:
        return
    if worker.is_fenced == session.is_behind_fence and not worker.has_gap_in_fence:
        return
    if session.terminal.attached or worker.background.agents or worker.background.waking:
        return
    if session.conversation.dialogs:
        # The answer reaches the next Pi as a reply.
        transition.end(sweep=False)
    elif worker.busy:
        worker.pausing = True
        transition.effects.append(Pause(eager=False))
    elif not (session.conversation.flight or (session.run and session.run.job)):
        transition.end(sweep=False)
