"""Transitions for what a living Pi reports."""

from ..policy import SUMMARY_INTERVAL
from ..text import one_line
from . import delivery, events, news_and_mail, summaries
from .parts.run import EarlierOutcome, Run, WorkerState
from .step import Step

# Another extension may yet consume that prompt.
_EXPECT_SECONDS = 10.0
_UNTRUSTED = "The project's .pi/ was skipped as untrusted. Open pi there and use /trust to load it."


def _heard(step: Step) -> WorkerState:
    worker = step.session.worker
    assert worker is not None, "only a living worker reports"
    worker.heard, worker.quiet_minutes = step.context.awake, 0
    return worker


def _running(step: Step) -> Run:
    """Pi is at work, asked by us or not: an extension can start a run too."""
    run = step.begin_run()
    if not step.session.conversation.dialogs:
        run.admitted = True
    step.touch()
    return run


def spawned(step: Step, event: events.Spawned) -> None:
    worker = _heard(step)
    worker.pid, worker.hosted = event.pid, event.hosted
    step.session.terminal.start_hosted = False


def ready(step: Step, event: events.Ready) -> None:
    _heard(step).ready = True
    session = step.session
    session.conversation.pi_id, session.conversation.model = (
        event.session_id,
        event.model or session.conversation.model,
    )
    if (
        event.name
        and session.conversation.name_in_file not in (None, event.name)
        and session.name == session.conversation.name_in_file
    ):
        # Renamed in Pi since we last looked.
        session.name, session.summary.named = one_line(event.name), True
    session.conversation.name_in_file = event.name


def trust_known(step: Step, event: events.TrustKnown) -> None:
    noted(step, events.Noted("trust", None if event.trusted else _UNTRUSTED))


def noted(step: Step, event: events.Noted) -> None:
    if event.text:
        step.session.notes[event.topic] = event.text
    else:
        step.session.notes.pop(event.topic, None)


def expecting(step: Step, _: events.Expecting) -> None:
    if (run := step.session.run) and not _heard(step).busy:
        run.not_before = step.context.awake + _EXPECT_SECONDS


def run_started(step: Step, _: events.RunStarted) -> None:
    worker = _heard(step)
    worker.busy, worker.retry_until = True, 0.0
    # Whoever is attached has answered an old question in their own way.
    step.session.conversation.dialogs = tuple(
        dialog for dialog in step.session.conversation.dialogs if not dialog.orphaned
    )
    run = _running(step)
    run.status, run.checked, run.not_before = "Thinking…", False, 0.0
    if step.session.work.check and step.session.work.check.status == "passed":
        step.session.work.check = None
    run.begun = run.begun or step.session.conversation.flight is None
    if worker.summary_after < step.context.awake:
        worker.summary_after = step.context.awake + SUMMARY_INTERVAL


def streamed(step: Step, event: events.Streamed) -> None:
    _heard(step)
    step.touch()
    if event.text and step.session.run:
        step.session.conversation.last_text, step.session.run.status = event.text, None


def responded(step: Step, event: events.Responded) -> None:
    streamed(step, events.Streamed(event.response.text))
    if run := step.session.run:
        run.last = event.response
    summaries.note(step.session, event.response.text and f"Agent: {event.response.text}")
    spent(step, events.Spent(event.response.usage))


def spent(step: Step, event: events.Spent) -> None:
    session, budget = step.session, step.session.launch.budget
    session.conversation.usage += event.usage
    if (
        budget is not None
        and session.run
        and (cost := session.conversation.usage.cost - session.run.cost_before) > budget
    ):
        step.fail(
            f"Over budget: this run cost ${cost:.4g} and --budget is ${budget:g}. Resume to spend more."
        )
        step.end(sweep=True)


def tool_started(step: Step, event: events.ToolStarted) -> None:
    _heard(step).tools += ((event.call_id, event.description),)
    summaries.note(step.session, f"Tool: {event.description}")
    step.touch()


def tool_ended(step: Step, event: events.ToolEnded) -> None:
    worker = _heard(step)
    worker.tools = tuple(tool for tool in worker.tools if tool[0] != event.call_id)
    step.files_changed()
    step.touch()


def turn_ended(step: Step, _: events.TurnEnded) -> None:
    _heard(step).tools = ()
    news_and_mail.settle_returned_news(step.session)
    if (run := step.session.run) and run.last and run.last.stop in ("done", "tools"):
        run.restarts_since_turn = run.supervisor_crashes = 0
        run.answered = ()


def retrying(step: Step, event: events.Retrying) -> None:
    _heard(step).retry_until = step.context.awake + event.delay
    _running(step).status = f"Retrying ({event.attempt} of {event.attempts}): {event.error}"


def compacting(step: Step, event: events.Compacting) -> None:
    _heard(step).compacting = event.under_way


def dialog_opened(step: Step, event: events.DialogOpened) -> None:
    # A menu that the person attached has opened is no work of the session's.
    if event.dialog.kind == "attach" and step.session.terminal.attached and not step.session.run:
        return
    session = step.session
    if session.run is None:
        before = EarlierOutcome(
            session.state, session.outcome.error, session.outcome.question, session.outcome.options
        )
        step.begin_run().before = before
    step.session.conversation.dialogs += (event.dialog,)
    step.session.unread = True
    step.touch()


def dialog_closed(step: Step, event: events.DialogClosed) -> None:
    _heard(step)
    session, before = step.session, step.session.conversation.dialogs
    session.conversation.dialogs = tuple(
        dialog for dialog in before if not (dialog.id == event.id if event.id else dialog.kind != "ask")
    )
    if session.conversation.dialogs != before:
        # Pi goes on whether or not a slot is free.
        _running(step)


def settled(step: Step, event: events.Settled) -> None:
    worker = _heard(step)
    worker.busy, worker.compacting, worker.tools = False, False, ()
    if worker.pausing:
        step.end(sweep=False)
        return
    if step.session.family.lineage:
        # Counting its changes also commits them.
        step.files_changed()
    delivery.run_settled(step)
    if event.interrupted and step.session.run:
        step.halt("Interrupted in Pi")
