"""Transitions for a worker or a supervisor that goes away."""

from attrs import evolve

from .. import policy
from . import delivery, events, news_and_mail, shell_jobs
from .effects import Pause
from .parts.run import Run
from .record import Session
from .step import Step

_INTERRUPTED = (
    "[agent-board] This session was interrupted and has been restarted. Your last tool call may or may not "
    "have run: check its effects before repeating it. Then carry on with the task."
)
_PAUSED = "[agent-board] This session was paused between steps. Nothing was cut off: carry on with the task."


def died(step: Step, event: events.Died) -> None:
    session, run = step.session, step.session.run
    if session.terminal.attached and session.worker and (session.worker.hosted or not session.worker.pid):
        session.terminal.attached, session.terminal.detached_because = False, event.reason
    _forget_screen_dialogs(session)
    if run and event.unrecorded:
        # Only the file can say now whether the model has finished.
        run.last = None
    if run and event.hopeless:
        step.fail(event.reason)
    elif run and not step.session.open_dialog:
        count_restart(step, run, event.reason)
    # An idle Pi left no tool half done, and what it started earlier may still be wanted.
    step.end(sweep=run is not None and not event.hopeless)


def count_restart(step: Step, run: Run, reason: str) -> None:
    if run.restarts_since_turn >= len(policy.BACKOFF) or run.restarts >= policy.RESTARTS_PER_RUN:
        step.fail(f"Gave up after {run.restarts} restarts. {reason}")
        return
    run.not_before = step.context.awake + policy.BACKOFF[run.restarts_since_turn]
    run.restarts += 1
    run.restarts_since_turn += 1
    run.status = f"Restarting ({run.restarts}): {reason}"


def ended(step: Step, event: events.Ended) -> None:
    session, run = step.session, step.session.run
    paused = bool(session.worker and session.worker.pausing and not session.worker.busy)
    session.conversation.usage = session.conversation.audited = session.conversation.audited + event.usage
    session.conversation.audited_to = event.size
    if event.flight_recorded:
        delivery.land(session)
    if session.terminal.attached and session.worker and session.worker.hosted:
        session.terminal.attached = False
        session.terminal.detached_because = (
            (session.outcome.error or "The session was stopped.") if session.ending == "all" else None
        )
    if session.work.measuring or (session.worker and session.worker.tools):
        step.files_changed()
    session.worker = session.conversation.flight = session.ending = None
    session.work.measuring, session.work.measure_after = False, 0.0
    if session.work.check and session.work.check.status == "running":
        session.work.check = evolve(session.work.check, status="failed", output="It was interrupted.")
    news_and_mail.settle_returned_news(session, event.results)
    if run and run.job == "shell":
        shell_jobs.interrupted(step)
        return
    if run is None:
        session.conversation.outbox = tuple(session.undelivered)
        return
    run.job, run.slow_git, run.gave_up_slot = None, None, False
    _forget_screen_dialogs(session)
    asking = bool(session.conversation.dialogs)
    step.keep_answers()
    session.conversation.dialogs = tuple(
        evolve(dialog, orphaned=True) for dialog in session.conversation.dialogs
    )
    run.begun = run.begun or event.flight_recorded
    if run.begun and event.last and event.last.stop == "done":
        # The model had finished; only the news of it was lost.
        run.last, session.conversation.last_text = (
            event.last,
            event.last.text or session.conversation.last_text,
        )
    elif (
        run.begun and not asking and not (run.last and run.last.stop == "done" and not event.flight_recorded)
    ):
        answers = "".join(f"\nQuestion: {each.question}\nAnswer: {each.answer}" for each in run.answered)
        step.tell_model((_PAUSED if paused else _INTERRUPTED) + answers)
        run.last = None


def handed_over(step: Step, _: events.HandedOver) -> None:
    step.tell_model(_PAUSED)
    step.begin_run()


def _forget_screen_dialogs(session: Session) -> None:
    """A dialog on a hosted Pi's screen goes with that Pi."""
    session.conversation.dialogs = tuple(
        dialog for dialog in session.conversation.dialogs if dialog.kind != "attach"
    )


def reap(step: Step, _: events.Reap) -> None:
    if step.session.worker and not step.session.run and not step.session.terminal.attached:
        step.end(sweep=False)


def drain(step: Step, _: events.Drain) -> None:
    worker = step.session.worker
    if worker and worker.busy and not (step.session.conversation.dialogs or worker.waits):
        worker.pausing = True
        step.effects.append(Pause(eager=True))
    elif not (step.session.run and step.session.run.job):
        suspend(step, events.Suspend())


def suspend(step: Step, _: events.Suspend) -> None:
    worker, run = step.session.worker, step.session.run
    if worker or (run and run.job):
        step.end(
            sweep=bool(
                (worker and worker.busy and not step.session.conversation.dialogs) or (run and run.job)
            )
        )


def recover(step: Step, _: events.Recover) -> None:
    session, run, context = step.session, step.session.run, step.context
    sweep = session.ending == "all" or bool(run and (session.worker or run.job))
    session.terminal.attached = False
    _forget_screen_dialogs(session)
    if run:
        away = context.now - run.seen_at
        run.admitted, run.not_before, run.counted_to = False, 0.0, context.awake
        run.status = "Resuming…" if run.begun else None
        run.supervisor_crashes += session.worker is not None
        if session.open_dialog:
            pass
        elif away > policy.RESUME_WITHIN:
            step.halt(f"Interrupted {away / 3600:.0f} hours ago. Resume it to carry on.")
            session.unread = True
        elif run.supervisor_crashes > policy.SUPERVISOR_CRASHES_PER_TURN:
            step.fail("The supervisor kept crashing while this session ran. See its log, then resume.")
    step.end(sweep=sweep)


def crashed(step: Step, event: events.Crashed) -> None:
    step.fail(f"Internal error ({event.error}). The supervisor's log has the traceback; resume to try again.")
    step.end(sweep=True)
