"""Transitions for what the user's own Pi extensions do: work in the background, start runs, and speak.

Pi looks idle while a background agent works. So the run is kept open until the last has ended, and
everything that waits for a run then waits for the agents too.
"""

from attrs import evolve, frozen

from . import budget, provider_waits, work
from .effects import Admit
from .inputs import Event, Stored, handles
from .parts.extensions import Level, Notice
from .parts.run import WorkerState
from .state import State
from .transition import Transition

NOTICES_KEPT = 10
_CUT_OFF = (
    "[agent-board] Pi was restarted while background agents were at work ({}), so they may have been cut "
    "off. Check what they have done, and start again whatever is missing. Then carry on with the task."
)


@frozen
class BackgroundChanged(Event):
    """These are the names of all that extensions now have running."""

    agents: tuple[str, ...]
    servers: tuple[str, ...]


@handles(Stored.UNTIL_IT_WORKS)
def background_changed(transition: Transition, event: BackgroundChanged) -> None:
    session, worker = transition.session, _worker(transition)
    had_agents = bool(worker.background.agents)
    worker.background = evolve(worker.background, agents=event.agents, servers=event.servers)
    worker.heard, worker.quiet_minutes = transition.context.awake, 0
    if event.agents:
        budget.subagent_seen(transition, budget.SubagentSeen())
    if event.agents and not had_agents and session.run is None:
        # An extension's command or schedule started them. They are at work whether or not a slot is free.
        transition.begin_run().admitted = True
    if had_agents != bool(event.agents):
        transition.files_changed()
        if session.run:
            session.run.checked = False
            session.run.before = None
    if had_agents and not event.agents:
        end_if_paused(transition)


@frozen
class Woken(Event):
    """An extension has started a run, and Pi holds it back until the `Admit` effect."""


@handles(Stored.SOON)
def woken(transition: Transition, _: Woken) -> None:
    """Gives a wake-up that Pi holds back a run, so that it goes through admission."""
    worker = _worker(transition)
    worker.background = evolve(worker.background, waking=True)
    if run := transition.session.run:
        # This is the run that the delay was waiting for.
        run.not_before = 0.0
    else:
        before = transition.outcome_at_rest()
        transition.begin_run().before = before


def drop_wake_up_without_run(transition: Transition) -> None:
    """Ends a Pi that holds back a wake-up whose run has failed meanwhile, as Pi can't take one back."""
    session = transition.session
    if session.background.waking and session.run is None and not session.ending:
        transition.end(sweep=False)


def admit_wake_up(transition: Transition) -> None:
    """Lets Pi go on with the run that it holds back, once that has its slot, worktree and model."""
    session, run, worker = transition.session, transition.session.run, transition.session.worker
    if not (run and worker and worker.ready and worker.background.waking and session.state is State.WORKING):
        return
    if provider_waits.must_queue_again(transition, run):
        run.admitted = False
    elif work.is_prepared(transition, run):
        worker.background = evolve(worker.background, waking=False)
        worker.busy, worker.heard = True, transition.context.awake
        transition.effects.append(Admit())


def end_if_paused(transition: Transition) -> None:
    """Ends a Pi that was told to pause, once neither it nor any background agent is at work."""
    worker = _worker(transition)
    if worker.pausing and not worker.busy and not worker.background.agents:
        transition.end(sweep=False)


def pi_ended(transition: Transition, worker: WorkerState | None) -> None:
    """Says what was lost with a Pi. A run that goes on must not pass its agents' half-done work for whole."""
    if worker is None:
        return
    background, run = worker.background, transition.session.run
    if background.agents and run:
        transition.tell_model(_CUT_OFF.format(", ".join(background.agents)))
        run.last = None
    if transition.session.state is State.STOPPED or not transition.session.open:
        return
    if background.servers:
        _add_notice(transition, "warning", f"Ended along with Pi: {', '.join(background.servers)}")
    if background.waking:
        _add_notice(
            transition, "warning", "Pi ended before the run that an extension had asked for could start."
        )


@frozen
class Noticed(Event):
    """An extension has failed, or has a message for the user."""

    level: Level
    text: str


@handles(Stored.SOON)
def noticed(transition: Transition, event: Noticed) -> None:
    _add_notice(transition, event.level, event.text)


def _add_notice(transition: Transition, level: Level, text: str) -> None:
    """Adds a notice to the end. One that is repeated, as at each start of Pi, is kept only once."""
    session = transition.session
    others = (notice for notice in session.notices if (notice.level, notice.text) != (level, text))
    session.notices = (*others, Notice(level, text, session.run_number))[-NOTICES_KEPT:]


def _worker(transition: Transition) -> WorkerState:
    worker = transition.session.worker
    assert worker is not None, "only a living worker reports"
    return worker
