"""Transitions for everything that happens to a session because time has passed.

No timer is stored. The alarms are worked out from the record, and the session's actor sends a `Tick`
when the earliest is due.
"""

import math
from collections.abc import Callable, Iterator

from attrs import frozen

from ..policy import QUIET_AFTER, Settings
from . import provider_waits, recovery, summaries, work
from .effects import Probe
from .inputs import Event, Stored, handles
from .parts.run import Awake
from .record import Session
from .state import State
from .transition import Transition

# A silent Pi is probed this often before it counts as hung.
_PROBES = 4

# When it is due, and what to do then.
Alarm = tuple[Awake, Callable[[Transition], object]]


def next_alarm(session: Session, settings: Settings) -> Awake:
    """Returns when the session next needs a `Tick`, or infinity if it needs none."""
    return min((due for due, _ in _alarms(session, settings)), default=math.inf)


@frozen
class Tick(Event):
    """Time has passed, so the watchdog looks at the session."""


@handles(Stored.SOON)
def tick(transition: Transition, _: Tick) -> None:
    """Rings only the first alarm that is due, since that may change which others are set."""
    for due, ring in _alarms(transition.session, transition.context.settings):
        if due <= transition.context.awake:
            ring(transition)
            return


def count_work(transition: Transition) -> None:
    """Brings the run's time for --timeout up to date. Time queued or waiting for an answer doesn't count."""
    if run := transition.session.run:
        if transition.session.state is State.WORKING and run.is_timed:
            run.worked += transition.context.awake - run.counted_to
        provider_waits.count_wait(transition, run)
        run.counted_to = transition.context.awake
        run.seen_at = transition.context.now


def _alarms(session: Session, settings: Settings) -> Iterator[Alarm]:
    """Yields every alarm that the session has set, in order of precedence."""
    run, worker = session.run, session.worker
    starting = worker and worker.pid and not worker.ready
    person_sees_pi = session.terminal.attached and worker and worker.hosted
    if worker and starting and not person_sees_pi:
        yield worker.heard + settings.start_seconds, _start_overdue
    if session.work.unmeasured and not session.work.measuring:
        yield session.work.measure_after, work.measure
    if run is None:
        if worker and session.has_unused_pi:
            yield worker.heard + settings.idle_seconds, _idle_too_long
        return
    if run.not_before:
        yield run.not_before, _delay_over
    if run.provider.is_held and session.state is State.QUEUED:
        patience = provider_waits.patience_left(session, run, settings.limit_wait_hours)
        yield run.counted_to + patience, provider_waits.give_up
    if session.state is not State.WORKING:
        return
    if session.launch.timeout is not None and run.is_timed:
        yield run.counted_to + session.launch.timeout - run.worked, _time_up
    if worker is None or not worker.ready:
        return
    if worker.unsummarized:
        yield worker.summary_after, summaries.request
    if _awaits_model(session) and not person_sees_pi:
        # How long the model may take is for Pi to say. This only finds a Pi that has hung.
        silent_since = max(worker.heard, worker.retry_until, worker.found_waiting)
        yield silent_since + _stall_seconds(session, settings), _stalled
        yield max(silent_since, worker.probed) + _stall_seconds(session, settings) / _PROBES, _probe
    # The same alarm keeps `seen_at` fresh through a long silence.
    yield worker.heard + (worker.quiet_minutes + 1) * QUIET_AFTER, _quiet


def _stall_seconds(session: Session, settings: Settings) -> float:
    return session.launch.stall or settings.stall_seconds


def _awaits_model(session: Session) -> bool:
    """True if nothing but a request to the model could be a good reason for Pi's silence."""
    worker, flight = session.worker, session.conversation.flight
    # Compaction reports no progress; Pi's own HTTP timeout bounds it.
    if worker is None or worker.tools or worker.compacting:
        return False
    if worker.busy:
        return True
    in_flight = (reply for reply in session.conversation.outbox if flight and reply.id == flight.reply_id)
    # A slash command may be an extension's, which takes as long as it takes.
    return any(not reply.text.startswith("/") for reply in in_flight)


def _start_overdue(transition: Transition) -> None:
    if dialog := transition.session.open_dialog:
        cause = (
            f"An extension asks “{dialog.question}” at start-up, which Pi can't relay. Settle it in pi first."
        )
    else:
        cause = "Check that `pi` starts in that directory, or raise start_seconds in config.toml."
    transition.fail(f"Pi did not start within {transition.context.settings.start_seconds:g} s. {cause}")
    transition.end(sweep=True)


def _idle_too_long(transition: Transition) -> None:
    transition.end(sweep=False)


def _delay_over(transition: Transition) -> None:
    assert transition.session.run
    transition.session.run.not_before = 0.0


def _time_up(transition: Transition) -> None:
    timeout = transition.session.launch.timeout
    transition.fail(f"Timed out: this run went past its --timeout of {timeout:g} s. Resume to go on.")
    transition.end(sweep=True)


def _probe(transition: Transition) -> None:
    assert transition.session.worker
    transition.session.worker.probed = transition.context.awake
    transition.effects.append(Probe())


@frozen
class RequestOpen(Event):
    """Pi has answered a `Probe`: it is well, and waits for its model."""


@handles(Stored.NEVER)
def request_is_open(transition: Transition, _: RequestOpen) -> None:
    assert transition.session.worker
    transition.session.worker.found_waiting = transition.context.awake


def _stalled(transition: Transition) -> None:
    assert transition.session.run
    silence = _stall_seconds(transition.session, transition.context.settings)
    recovery.count_restart(transition, transition.session.run, f"Pi hung: it was silent for {silence:g} s.")
    transition.end(sweep=False)


def _quiet(transition: Transition) -> None:
    worker = transition.session.worker
    assert worker
    # The extra millisecond keeps rounding from leaving the count one short, and the alarm still due.
    silence = transition.context.awake - worker.heard + 0.001
    worker.quiet_minutes = int(silence // QUIET_AFTER)
