"""The session's state machine: `(session, event) -> (session, effects)`.

A `Session` is a record of all that is known about one session. An input is a person's command
(commands.py) or an event, and each is declared beside its handler (inputs.py). `transition` applies one input
to a draft of the record, and returns the draft with a list of effects (effects.py), such as "start Pi".
Nothing here does I/O. The session's actor carries out the effects, and their results come back as further
events. A handler that raises `Refusal` leaves the session as it was, since the draft is dropped.

A run is one stretch of work, from a reply until the agent has nothing left to do. The worker is the
Pi process. The two have separate lives: a run can outlast a worker that dies, and a worker can stay
after its run has ended.

A transition has two halves. The input's handler records what happened. Then `_advance`
looks only at the result and asks for whatever is missing: a worktree, a worker, the delivery of a
reply, or the run's conclusion. So it doesn't matter how a session got into a situation, and a crash
needs no path of its own. While a session is `ending`, its processes are being stopped, and nothing
new is asked for until they are gone.

While there is a `run`, the state follows from it: an open dialog makes it `needs_input`, a slot
`working`, and neither `queued`. The other states are set when the run is taken away.
"""

from attrs import evolve

from ..text import error_gist
from . import (
    assuming,
    attachment,
    budget,
    checking,
    commands,
    delivery,
    extensions,
    fencing,
    model_choice,
    provider_waits,
    reconfiguring,  # noqa: F401  (importing it registers the handler of `set`)
    review_gate,
    run_history,
    shell_jobs,
    summaries,
    watchdog,
    work,
)
from .effects import Effect, Locate, SendAnswer, Spawn, WriteName
from .inputs import HANDLING, Input
from .parts.conversation import Response
from .parts.run import Run, WorkerState
from .plans import editing, running, tasks
from .questions import closing_question
from .record import Session
from .recovery import Recover
from .state import State
from .transition import Context, Transition


def apply_input(session: Session, event: Input, context: Context) -> tuple[Session, list[Effect]]:
    transition = Transition(session.draft(), context)
    # A stored run was last counted by another supervisor's clock.
    if not isinstance(event, Recover):
        watchdog.count_work(transition)
    run = transition.session.run
    HANDLING[type(event)].handler(transition, event)
    editing.tell_planner_of_edit(transition)
    running.follow(transition, session)
    budget.follow(transition, run, event)
    run_history.note(transition.session, event)
    extensions.drop_wake_up_without_run(transition)
    model_choice.end_fallback_of_earlier_run(transition.session)
    _derive_state(transition.session)
    if not transition.session.ending:
        attachment.advance(transition)
    if not transition.session.ending:
        fencing.advance(transition)
    if not transition.session.ending:
        _advance(transition)
        _derive_state(transition.session)
        running.advance(transition)
    run_history.follow(transition, run)
    review_gate.follow(transition.session)
    # Marking it done, or taking that back, changes nothing that a summary says.
    if transition.session.state not in (session.state, State.COMPLETED) and not isinstance(
        event, commands.Reopen
    ):
        summaries.outdate(transition.session)
    if not transition.session.ending:
        summaries.request(transition)
    return transition.session, transition.effects


def _derive_state(session: Session) -> None:
    if (run := session.run) is None:
        return
    # Pi can't take an answer before it has started.
    if session.open_dialog and (session.worker is None or session.worker.ready):
        session.state, run.admitted = State.NEEDS_INPUT, False
    else:
        session.state = State.WORKING if run.admitted else State.QUEUED


def _write_changed_name(transition: Transition) -> None:
    """Asks for the session's name to be written to Pi's session file, if the file has another."""
    session = transition.session
    conversation, worker = session.conversation, session.worker
    if session.launch.shell or session.name == conversation.name_in_file:
        return
    can_write = worker.ready if worker else conversation.audited_to
    if not can_write:
        return
    conversation.name_in_file = session.name
    transition.effects.append(WriteName())
    if worker:
        worker.names = (*worker.names, session.name)[-3:]


def _has_idle_worker(session: Session) -> bool:
    if session.worker is None or session.worker.busy or session.background.agents:
        return False
    has_job = session.run and session.run.job
    return not has_job and not session.conversation.flight


def _advance(transition: Transition) -> None:
    """Asks for the next thing that the session lacks, whichever input brought it here."""
    session, run, worker = transition.session, transition.session.run, transition.session.worker
    _write_changed_name(transition)
    budget.pause_if_plan_is_spent(transition)
    if transition.context.closing and _has_idle_worker(session):
        transition.end(sweep=False)
    has_its_model = not session.ending and model_choice.is_applied(transition)
    if has_its_model:
        extensions.admit_wake_up(transition)
    if session.background.waking:
        return
    if run is None or session.state is not State.WORKING or run.not_before or transition.context.closing:
        return
    if (
        (worker and not worker.ready)
        or run_history.holds_up_run(session)
        or not work.is_prepared(transition, run)
    ):
        return
    if session.launch.shell:
        shell_jobs.start(transition, run)
        return
    _send_answers(transition, run)
    if session.conversation.flight or (worker and (worker.compacting or worker.pausing)):
        return
    if not has_its_model:
        return
    busy = bool(worker and (worker.busy or worker.background.agents))
    # Follow-ups were written on the assumption that the run succeeds.
    held = busy or (run.last is not None and run.last.stop in ("error", "cut_off", "aborted"))
    if reply := delivery.next_reply(session, busy=held):
        if reply.follow_up and run.begun:
            if not run_history.is_recorded(transition, run):
                return
            run_history.end_run(transition, run, State.IDLE)
            # It keeps its slot, unless the scheduler must first see whether there is money and memory for it.
            must_ask = (
                transition.context.settings.daily_budget is not None or transition.context.is_memory_short
            )
            session.run = evolve(transition.new_run(), admitted=not must_ask, prepared=True)
            model_choice.end_fallback_of_earlier_run(session)
            budget.renew(transition)
            _derive_state(session)
            _advance(transition)
        elif not busy and (
            transition.context.is_plan_spent or provider_waits.must_queue_again(transition, run)
        ):
            run.admitted = False
        elif worker:
            transition.effects.append(Locate(reply.id))
        else:
            session.worker = WorkerState(heard=transition.context.awake)
            transition.effects.append(Spawn())
    elif not busy:
        _conclude(transition, run)


def _send_answers(transition: Transition, run: Run) -> None:
    session = transition.session
    if session.conversation.dialogs and session.worker:
        transition.effects.extend(SendAnswer(dialog) for dialog in session.conversation.dialogs)
        run.answered += session.conversation.dialogs
        session.conversation.dialogs, session.worker.heard = (), transition.context.awake


def _conclude(transition: Transition, run: Run) -> None:
    """Ends a run with nothing left to deliver, unless it must be measured, checked or reviewed first."""
    if run.is_for_review and not run.begun and not _has_been_examined(transition, run):
        return
    before = run.before
    if transition.session.is_started_plan and not (before and before.state is State.STOPPED):
        running.go_on_without_run(transition)
        return
    if before and not run.begun:
        session = transition.session
        transition.settle(before.state)
        session.outcome.go_back_to(before)
        session.family.endings -= 1
        return
    last = run.last or Response("", "done")
    # So that whoever waits for the run finds its changes counted.
    if last.stop == "done" and work.measure(transition, now=True):
        return
    if last.stop == "error":
        error = error_gist(last.error or "The model's provider reported an error. Resume to try again.")
        if not provider_waits.wait_out(transition, run, error):
            transition.fail(error)
    elif last.stop == "cut_off":
        transition.fail("The model's reply was cut off at its output limit. Resume to let it go on.")
    elif last.stop == "aborted":
        transition.fail("The run was aborted inside Pi. Resume to carry on.")
    elif review_gate.reminds_of_verdict(transition):
        _advance(transition)
    elif asked := None if transition.session.reviews else closing_question(last.text):
        if assuming.puts_back_closing_question(transition, asked[0]):
            _advance(transition)
        elif run_history.is_recorded(transition, run):
            transition.session.outcome.question, transition.session.outcome.options = asked
            transition.settle(State.NEEDS_INPUT)
    elif _has_been_examined(transition, run) and run_history.is_recorded(transition, run):
        if transition.session.plan:
            editing.await_approval(transition)
        else:
            transition.settle(State.IDLE)


def _has_been_examined(transition: Transition, run: Run) -> bool:
    tasks.keep_words(transition.session)
    return checking.is_checked(transition, run) and review_gate.is_reviewed(transition, run)
