"""Transitions for what a living Pi reports."""

from attrs import evolve

from ..policy import SUMMARY_INTERVAL
from ..text import one_line
from . import budget, delivery, events, extensions, model_choice, news_and_mail, provider_waits, summaries
from .news_and_mail import note_closing_words
from .parts.run import Run, WorkerState
from .step import Step

# How long an expected run is waited for. It may never come, as another extension can consume its prompt.
_EXPECT_SECONDS = 10.0
_UNTRUSTED = "The project's .pi/ was skipped as untrusted. Open pi there and use /trust to load it."


def _heard(step: Step) -> WorkerState:
    """Records that Pi has just shown a sign of life, and returns its state."""
    worker = step.session.worker
    assert worker is not None, "only a living worker reports"
    worker.heard, worker.quiet_minutes = step.context.awake, 0
    return worker


def _running(step: Step) -> Run:
    """Returns the run that Pi is at work on, beginning one if need be: an extension can start a run too."""
    run = step.begin_run()
    if not step.session.conversation.dialogs and not step.session.background.waking:
        run.admitted = True
    step.touch()
    return run


def spawned(step: Step, event: events.Spawned) -> None:
    worker = _heard(step)
    worker.pid, worker.hosted = event.pid, event.hosted
    worker.is_fenced = event.is_fenced
    step.session.terminal.start_hosted = False


def ready(step: Step, event: events.Ready) -> None:
    """Records what a newly started Pi knows, including a name given in Pi since the board last looked."""
    _heard(step).ready = True
    session, conversation = step.session, step.session.conversation
    conversation.pi_id = event.session_id
    model_choice.pi_started(step, event)
    renamed_in_pi = conversation.name_in_file not in (None, event.name)
    renamed_on_board = session.name != conversation.name_in_file
    if event.name and renamed_in_pi and not renamed_on_board:
        session.name = one_line(event.name)
        session.summary.named = True
    conversation.name_in_file = event.name


def trust_known(step: Step, event: events.TrustKnown) -> None:
    noted(step, events.Noted("trust", None if event.trusted else _UNTRUSTED))


def noted(step: Step, event: events.Noted) -> None:
    if event.text:
        step.session.notes[event.topic] = event.text
    else:
        step.session.notes.pop(event.topic, None)


def expecting(step: Step, _: events.Expecting) -> None:
    """Keeps the run from ending while Pi is about to start on an extension's prompt."""
    run = step.session.run
    if run is None:
        return
    worker = _heard(step)
    if not worker.busy and not worker.background.waking:
        run.not_before = step.context.awake + _EXPECT_SECONDS


def run_started(step: Step, _: events.RunStarted) -> None:
    conversation, work = step.session.conversation, step.session.work
    worker = _heard(step)
    worker.busy = True
    worker.retry_until = 0.0
    # A wake-up that was aborted while it waited starts too, only to end at once.
    worker.background = evolve(worker.background, waking=False)
    # Whoever is attached has answered an old question in their own way.
    conversation.dialogs = tuple(dialog for dialog in conversation.dialogs if not dialog.orphaned)
    run = _running(step)
    run.status = "Thinking…"
    run.not_before = 0.0
    run.checked = False
    model_choice.run_started(step)
    provider_waits.request_begins(step)
    if work.check and work.check.status == "passed":
        work.check = None
    # With a reply in flight, the run counts as begun only once the session file has that reply.
    if conversation.flight is None:
        run.begun = True
    if worker.summary_after < step.context.awake:
        worker.summary_after = step.context.awake + SUMMARY_INTERVAL


def streamed(step: Step, event: events.Streamed) -> None:
    _heard(step)
    step.touch()
    if event.text and step.session.run:
        step.session.conversation.last_text = event.text
        step.session.run.status = None


def responded(step: Step, event: events.Responded) -> None:
    response = event.response
    streamed(step, events.Streamed(response.text))
    if run := step.session.run:
        run.last = response
    if response.stop not in ("error", "aborted"):
        provider_waits.answered(step)
    if response.stop == "done":
        note_closing_words(step.session, response.text)
    if response.text:
        summaries.note(step.session, f"Agent: {response.text}")
    step.session.conversation.answered_by = response.model
    spent(step, events.Spent(response.usage, response.model))


def spent(step: Step, event: events.Spent) -> None:
    conversation = step.session.conversation
    conversation.usage += event.usage
    conversation.spent_on = event.model or conversation.answered_by
    budget.count(step.session, event.usage, event.model)


def tool_started(step: Step, event: events.ToolStarted) -> None:
    _heard(step).tools += ((event.call_id, event.description),)
    summaries.note(step.session, f"Tool: {event.description}")
    step.touch()


def tool_ended(step: Step, event: events.ToolEnded) -> None:
    worker = _heard(step)
    worker.tools = tuple((call, description) for call, description in worker.tools if call != event.call_id)
    step.files_changed()
    step.touch()


def turn_ended(step: Step, _: events.TurnEnded) -> None:
    """Counts the turn's tool results as recorded. A good turn also forgives earlier restarts and crashes."""
    _heard(step).tools = ()
    news_and_mail.settle_returned_news(step.session)
    run = step.session.run
    if run and run.last and run.last.stop in ("done", "tools"):
        run.restarts_since_turn = run.supervisor_crashes = 0
        run.answered = ()
        provider_waits.request_begins(step)


def retrying(step: Step, event: events.Retrying) -> None:
    _heard(step).retry_until = step.context.awake + event.delay
    _running(step).status = f"Retrying ({event.attempt} of {event.attempts}): {event.error}"


def compacting(step: Step, event: events.Compacting) -> None:
    _heard(step).compacting = event.under_way


def dialog_opened(step: Step, event: events.DialogOpened) -> None:
    """Shows a question. Outside a run it begins one, which remembers the state to go back to."""
    session = step.session
    if session.run is None:
        # A menu that the person attached has opened is no work of the session's.
        if event.dialog.kind == "attach" and session.terminal.attached:
            return
        before = step.outcome_at_rest()
        step.begin_run().before = before
    session.conversation.dialogs += (event.dialog,)
    session.unread = True
    step.touch()


def dialog_closed(step: Step, event: events.DialogClosed) -> None:
    _heard(step)
    conversation = step.session.conversation
    if event.id:
        still_open = tuple(dialog for dialog in conversation.dialogs if dialog.id != event.id)
    else:
        still_open = tuple(dialog for dialog in conversation.dialogs if dialog.kind == "ask")
    if still_open != conversation.dialogs:
        conversation.dialogs = still_open
        # Pi goes on whether or not a slot is free.
        _running(step)


def settled(step: Step, event: events.Settled) -> None:
    """Records that Pi is idle. Whether that ends the run is decided in lifecycle.py."""
    worker = _heard(step)
    worker.busy = worker.compacting = False
    worker.tools = ()
    if worker.pausing:
        extensions.end_if_paused(step)
        return
    if step.session.family.lineage:
        # Counting a child's changes also commits them.
        step.files_changed()
    delivery.run_settled(step)
    if event.interrupted and step.session.run and not worker.background.agents:
        step.halt("Interrupted in Pi")
