"""Everything that happens because time passed."""

import math
from collections.abc import Callable, Iterator

from ..policy import QUIET_AFTER, Settings
from . import events, recovery, summaries, work
from .parts.run import Awake
from .record import Session
from .state import State
from .step import Step

Alarm = tuple[Awake, Callable[[Step], object]]


def next_alarm(session: Session, settings: Settings) -> Awake:
    return min((due for due, _ in _alarms(session, settings)), default=math.inf)


def tick(step: Step, _: events.Tick) -> None:
    for due, ring in _alarms(step.session, step.context.settings):
        if due <= step.context.awake:
            ring(step)
            return


def count_work(step: Step) -> None:
    """Time spent queued or waiting for an answer does not count towards --timeout."""
    if run := step.session.run:
        if step.session.state is State.WORKING:
            run.worked += step.context.awake - run.counted_to
        run.counted_to, run.seen_at = step.context.awake, step.context.now


def _alarms(session: Session, settings: Settings) -> Iterator[Alarm]:
    run, worker = session.run, session.worker
    if worker and worker.pid and not worker.ready and not (session.terminal.attached and worker.hosted):
        yield worker.heard + settings.start_seconds, _start_overdue
    if session.work.unmeasured and not session.work.measuring:
        yield session.work.measure_after, work.measure
    if run is None:
        if worker and not session.terminal.attached:
            yield worker.heard + settings.idle_seconds, lambda step: step.end(sweep=False)
        return
    if run.not_before:
        yield run.not_before, _delay_over
    if session.state is not State.WORKING:
        return
    if session.launch.timeout is not None:
        yield run.counted_to + session.launch.timeout - run.worked, _time_up
    if worker and worker.ready:
        if worker.unsummarized:
            yield worker.summary_after, summaries.request
        if _awaits_model(session) and not (session.terminal.attached and worker.hosted):
            yield (
                max(worker.heard, worker.retry_until) + (session.launch.stall or settings.stall_seconds),
                _stalled,
            )
        # The same alarm keeps `seen_at` fresh through a long silence.
        yield worker.heard + (worker.quiet_minutes + 1) * QUIET_AFTER, _quiet


def _awaits_model(session: Session) -> bool:
    worker, flight = session.worker, session.conversation.flight
    # Compaction reports no progress; Pi's own HTTP timeout bounds it.
    if worker is None or worker.tools or worker.compacting:
        return False
    # A slash command may be an extension's, which takes as long as it takes.
    return worker.busy or any(
        flight and reply.id == flight.reply_id and not reply.text.startswith("/")
        for reply in session.conversation.outbox
    )


def _start_overdue(step: Step) -> None:
    dialog = step.session.open_dialog
    cause = (
        f"An extension asks “{dialog.question}” at start-up, which Pi can't relay. Settle it in pi first."
        if dialog
        else "Check that `pi` starts in that directory, or raise start_seconds in config.toml."
    )
    step.fail(f"Pi did not start within {step.context.settings.start_seconds:g} s. {cause}")
    step.end(sweep=True)


def _delay_over(step: Step) -> None:
    assert step.session.run
    step.session.run.not_before = 0.0


def _time_up(step: Step) -> None:
    step.fail(
        f"Timed out: this run went past its --timeout of {step.session.launch.timeout:g} s. Resume to go on."
    )
    step.end(sweep=True)


def _stalled(step: Step) -> None:
    assert step.session.run
    silence = step.session.launch.stall or step.context.settings.stall_seconds
    recovery.count_restart(step, step.session.run, f"The model stalled: silent for {silence:g} s.")
    step.end(sweep=False)


def _quiet(step: Step) -> None:
    assert step.session.worker
    step.session.worker.quiet_minutes = int(
        (step.context.awake - step.session.worker.heard + 0.001) // QUIET_AFTER
    )
