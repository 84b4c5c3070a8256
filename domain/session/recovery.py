"""Transitions for a worker or a supervisor that goes away."""

from attrs import evolve, frozen

from .. import policy
from . import budget, checking, delivery, extensions, news_and_mail, run_history, shell_jobs
from .effects import Pause
from .inputs import Event, Stored, handles
from .parts.conversation import Response
from .parts.run import Run
from .parts.usage import Usage
from .record import Session
from .transition import Transition

_INTERRUPTED = (
    "[agent-board] This session was interrupted and has been restarted. Your last tool call may or may not "
    "have run: check its effects before repeating it. Then carry on with the task."
)
_PAUSED = "[agent-board] This session was paused between steps. Nothing was cut off: carry on with the task."


@frozen
class Died(Event):
    """Pi has exited unasked, or could not be started."""

    reason: str
    # Starting it again would end the same way.
    hopeless: bool = False
    # The last thing that it announced is missing from its session file.
    unrecorded: bool = False
    # Another Pi has added to its session file, so it left before writing anything.
    is_outdated: bool = False


@handles(Stored.SOON)
def died(transition: Transition, event: Died) -> None:
    """Cleans up after a Pi that went away unasked, and has its run restart or fail."""
    session, run, worker = transition.session, transition.session.run, transition.session.worker
    hosted_or_never_started = worker and (worker.hosted or not worker.pid)
    if session.terminal.attached and hosted_or_never_started:
        session.terminal.attached = False
        session.terminal.detached_because = event.reason
    _forget_screen_dialogs(session)
    if run and event.unrecorded:
        # Only the file can say now whether the model has finished.
        run.last = None
    if event.is_outdated:
        # It may have left in place of writing the name.
        session.conversation.name_in_file = None
        # The file now ends with the other Pi's answer, which must not pass for the end of this run.
        if run and run.begun and not session.open_dialog:
            transition.tell_model(_INTERRUPTED + _answers_given(run))
    if run and event.hopeless:
        transition.fail(event.reason)
    elif run and not session.open_dialog:
        count_restart(transition, run, event.reason)
    # An idle Pi left no tool half done, and what it started earlier may still be wanted.
    was_idle = run is None or (event.is_outdated and not run.begun)
    transition.end(sweep=not (was_idle or event.hopeless))


def count_restart(transition: Transition, run: Run, reason: str) -> None:
    """Delays the run's next start of Pi, or fails the run if it has used up its restarts."""
    if run.restarts_since_turn >= len(policy.BACKOFF) or run.restarts >= policy.RESTARTS_PER_RUN:
        transition.fail(f"Gave up after {run.restarts} restarts. {reason}")
        return
    run.not_before = transition.context.awake + policy.BACKOFF[run.restarts_since_turn]
    run.restarts += 1
    run.restarts_since_turn += 1
    run.status = f"Restarting ({run.restarts}): {reason}"


@frozen
class Ended(Event):
    """The processes are gone, and this is what the file gained since it was last audited."""

    # The file holds the reply that was in flight.
    flight_recorded: bool
    usage: Usage
    size: int
    # The file's last message, if the model wrote it.
    last: Response | None
    # The ids of the tool calls that have a good result in the file.
    results: frozenset[str] = frozenset()


@handles(Stored.UNTIL_IT_WORKS)
def ended(transition: Transition, event: Ended) -> None:
    """Squares the record with the session file once the processes are gone, and lets a run go on."""
    session, run, worker = transition.session, transition.session.run, transition.session.worker
    paused = bool(worker and worker.pausing and not worker.busy)
    # No Pi has run since it was last readied, so what waits for the next is all that there is to say.
    is_readied = worker is None and bool(session.conversation.outbox) and not event.flight_recorded
    _apply_audit(session, event)
    _detach_from_ended_pi(session)
    _abandon_count(transition)
    checking.processes_ended(transition)
    run_history.processes_ended(transition)
    session.worker = None
    session.ending = None
    if run is None:
        # The board's own notes were meant for a run that is over.
        session.conversation.outbox = tuple(session.undelivered)
    elif run.job == "shell":
        shell_jobs.interrupted(transition)
    else:
        _prepare_to_carry_on(transition, run, event, paused=paused, is_readied=is_readied)
    extensions.pi_ended(transition, worker)


def _apply_audit(session: Session, event: Ended) -> None:
    """Takes the file's word on what was spent, and on which reply and which news Pi recorded."""
    conversation = session.conversation
    conversation.audited += event.usage
    conversation.audited_to = event.size
    unseen_cost = round(conversation.audited.cost - conversation.usage.cost, 9)
    if unseen_cost > 0 and session.run and session.run.begun:
        budget.count(session, Usage(cost=unseen_cost), None)
    conversation.usage = conversation.audited
    if event.flight_recorded:
        delivery.mark_delivered(session)
    conversation.flight = None
    news_and_mail.settle_returned_news(session, event.results)


def _detach_from_ended_pi(session: Session) -> None:
    terminal, worker = session.terminal, session.worker
    if terminal.attached and worker and worker.hosted:
        terminal.attached = False
        reason = session.outcome.error or "The session was stopped."
        terminal.detached_because = reason if session.ending == "all" else None


def _abandon_count(transition: Transition) -> None:
    """Has the changes counted again if a count or a tool was cut off."""
    work, worker = transition.session.work, transition.session.worker
    if work.measuring or (worker and worker.tools):
        transition.files_changed()
    work.measuring = False
    work.measure_after = 0.0


def _prepare_to_carry_on(
    transition: Transition, run: Run, event: Ended, *, paused: bool, is_readied: bool
) -> None:
    """Readies a run for its next Pi. A model that was cut off gets a note that says so."""
    conversation = transition.session.conversation
    run.job = None
    run.slow_git, run.gave_up_slot, run.awaits_turn = None, False, False
    _forget_screen_dialogs(transition.session)
    was_asking = bool(conversation.dialogs)
    transition.keep_answers()
    conversation.dialogs = tuple(evolve(dialog, orphaned=True) for dialog in conversation.dialogs)

    run.begun = run.begun or event.flight_recorded
    if not run.begun:
        return
    had_finished = run.last and run.last.stop == "done" and not event.flight_recorded
    if event.last and event.last.stop == "done":
        # The model had finished; only the news of it was lost.
        run.last = event.last
        conversation.last_text = event.last.text or conversation.last_text
    elif not (was_asking or had_finished or is_readied):
        transition.tell_model((_PAUSED if paused else _INTERRUPTED) + _answers_given(run))
        run.last = None


def _answers_given(run: Run) -> str:
    return "".join(f"\nQuestion: {each.question}\nAnswer: {each.answer}" for each in run.answered)


@frozen
class HandedOver(Event):
    """The user's own Pi stopped between steps, for the board to carry on."""

    is_persons_wish = True


@handles(Stored.OR_REFUSED)
def handed_over(transition: Transition, _: HandedOver) -> None:
    transition.tell_model(_PAUSED)
    transition.begin_run()


def _forget_screen_dialogs(session: Session) -> None:
    """Drops the dialogs on a hosted Pi's screen, since they go with that Pi."""
    conversation = session.conversation
    conversation.dialogs = tuple(dialog for dialog in conversation.dialogs if dialog.kind != "attach")


@frozen
class Reap(Event):
    """The session's idle Pi is no longer wanted."""


@handles(Stored.SOON)
def reap(transition: Transition, _: Reap) -> None:
    """Ends an idle Pi, unless it has found a use in the meantime."""
    if transition.session.has_unused_pi:
        transition.end(sweep=False)


@frozen
class Drain(Event):
    """The supervisor will restart once the running tools have finished."""


@handles(Stored.SOON)
def drain(transition: Transition, _: Drain) -> None:
    """Winds the session down for a restart: a Pi at work finishes its step, and a job runs on."""
    session, run, worker = transition.session, transition.session.run, transition.session.worker
    only_waits = session.conversation.dialogs or (worker and worker.waits)
    if worker and (worker.busy or worker.background.agents) and not only_waits:
        worker.pausing = True
        transition.effects.append(Pause(eager=True))
    elif not (run and run.job) or run.job == "review":
        suspend(transition, Suspend())


@frozen
class Suspend(Event):
    """The supervisor is going down now."""

    # That is for its job's time limit, which a step may be too long for in every job.
    is_out_of_time: bool = False


@handles(Stored.SOON)
def suspend(transition: Transition, event: Suspend) -> None:
    """Ends Pi at once. If that cuts work off, every other process of the session's is ended too."""
    run, worker = transition.session.run, transition.session.worker
    has_job = run and run.job
    mid_step = worker and worker.busy and not transition.session.conversation.dialogs
    if run and event.is_out_of_time and (mid_step or has_job):
        count_restart(transition, run, "A step did not finish within its job's time limit.")
    if worker or has_job:
        transition.end(sweep=bool(mid_step or has_job or transition.session.background.agents))


@frozen
class Recover(Event):
    """A new supervisor found this session active in the store."""

    # The time since the last one was spent in a cluster's queue, so its run is wanted however old it is.
    has_queued: bool = False


@handles(Stored.SOON)
def recover(transition: Transition, event: Recover) -> None:
    """Takes over a session from the last supervisor, and ends the processes which that one left."""
    session, run = transition.session, transition.session.run
    was_at_work = bool(run and (session.worker or run.job))
    sweep = session.ending == "all" or was_at_work or session.work.check_asked
    session.terminal.attached = False
    _forget_screen_dialogs(session)
    if run:
        run.seen_at = transition.context.now if event.has_queued else run.seen_at
        _recover_run(transition, run)
    transition.end(sweep=sweep)


def _recover_run(transition: Transition, run: Run) -> None:
    """Queues an interrupted run again, unless it is too old or may be what crashes the supervisor."""
    session = transition.session
    run.admitted = False
    run.not_before = 0.0
    run.counted_to = transition.context.awake
    run.status = "Resuming…" if run.begun else None
    # It was not at work, and was expected to take long. A step of a chain fares as those before it do.
    if (
        run.provider.is_held
        or (run.wait and run.wait.kind in ("budget", "machine"))
        or session.family.deferred
    ):
        return
    if session.worker:
        run.supervisor_crashes += 1
    if session.open_dialog:
        return
    away = transition.context.now - run.seen_at
    if away > policy.RESUME_WITHIN:
        transition.halt(f"Interrupted {away / 3600:.0f} hours ago. Resume it to carry on.")
        session.unread = True
    elif run.supervisor_crashes > policy.SUPERVISOR_CRASHES_PER_TURN:
        transition.fail("The supervisor kept crashing while this session ran. See its log, then resume.")


@frozen
class Crashed(Event):
    """The session's actor raised an exception."""

    error: str


@handles(Stored.SOON)
def crashed(transition: Transition, event: Crashed) -> None:
    transition.fail(
        f"Internal error ({event.error}). The supervisor's log has the traceback; resume to try again."
    )
    transition.end(sweep=True)
