"""Transitions for what a living Pi reports."""

from attrs import evolve, frozen

from ..policy import SUMMARY_INTERVAL
from ..text import one_line
from . import budget, delivery, extensions, model_choice, news_and_mail, provider_waits, summaries
from .inputs import Event, Stored, handles
from .news_and_mail import note_closing_words
from .parts.conversation import Response
from .parts.dialog import Dialog
from .parts.notes import Topic
from .parts.run import Run, WorkerState
from .parts.usage import Usage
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


@frozen
class Spawned(Event):
    """Pi's process has started. A `hosted` one is interactive, so a terminal can be attached to it."""

    pid: int
    hosted: bool = False
    is_fenced: bool = False


@handles(Stored.SOON)
def spawned(step: Step, event: Spawned) -> None:
    worker = _heard(step)
    worker.pid, worker.hosted = event.pid, event.hosted
    worker.is_fenced = event.is_fenced
    step.session.terminal.start_hosted = False


@frozen
class Ready(Event):
    """Pi has finished starting, and says what it knows of the session."""

    session_id: str | None
    model: str | None
    name: str | None
    is_priced: bool = True
    # The session file names that model, or none. If not, Pi may have taken it for want of the one named.
    is_model_recorded: bool = False


@handles(Stored.SOON)
def ready(step: Step, event: Ready) -> None:
    """Records what a newly started Pi knows, including a name given in Pi since the board last looked."""
    _heard(step).ready = True
    session, conversation = step.session, step.session.conversation
    conversation.pi_id = event.session_id
    model_choice.pi_started(step, event.model, is_priced=event.is_priced, is_recorded=event.is_model_recorded)
    renamed_in_pi = conversation.name_in_file not in (None, event.name)
    renamed_on_board = session.name != conversation.name_in_file
    if event.name and renamed_in_pi and not renamed_on_board:
        session.name = one_line(event.name)
        session.summary.named = True
    conversation.name_in_file = event.name


@frozen
class TrustKnown(Event):
    """Pi has said whether it trusts the project, and so whether it loaded the project's .pi/."""

    trusted: bool


@handles(Stored.SOON)
def trust_known(step: Step, event: TrustKnown) -> None:
    noted(step, Noted(Topic.TRUST, None if event.trusted else _UNTRUSTED))


@frozen
class Noted(Event):
    """The row's standing remark on a topic is set, or without `text` removed."""

    topic: Topic
    text: str | None


@handles(Stored.SOON)
def noted(step: Step, event: Noted) -> None:
    if event.text:
        step.session.notes[event.topic] = event.text
    else:
        step.session.notes.pop(event.topic, None)


@frozen
class Expecting(Event):
    """An extension has given Pi a prompt, and a run will follow."""


@handles(Stored.SOON)
def expecting(step: Step, _: Expecting) -> None:
    """Keeps the run from ending while Pi is about to start on an extension's prompt."""
    run = step.session.run
    if run is None:
        return
    worker = _heard(step)
    if not worker.busy and not worker.background.waking:
        run.not_before = step.context.awake + _EXPECT_SECONDS


@frozen
class RunStarted(Event):
    pass


@handles(Stored.SOON)
def run_started(step: Step, _: RunStarted) -> None:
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


@frozen
class Streamed(Event):
    """The model or a tool has shown a sign of life. `text` is the model's text so far."""

    text: str | None = None


@handles(Stored.NEVER)
def streamed(step: Step, event: Streamed) -> None:
    _heard(step)
    step.touch()
    if event.text and step.session.run:
        step.session.conversation.last_text = event.text
        step.session.run.status = None


@frozen
class Responded(Event):
    """The model has finished a message."""

    response: Response


@handles(Stored.SOON)
def responded(step: Step, event: Responded) -> None:
    response = event.response
    streamed(step, Streamed(response.text))
    if run := step.session.run:
        run.last = response
    if response.stop not in ("error", "aborted"):
        provider_waits.answered(step)
    if response.stop == "done":
        note_closing_words(step.session, response.text)
    if response.text:
        summaries.note(step.session, f"Agent: {response.text}")
    step.session.conversation.answered_by = response.model
    spent(step, Spent(response.usage, response.model))


@frozen
class Spent(Event):
    """Tokens were used outside the model's own messages, as for a compaction or by an extension."""

    usage: Usage
    model: str | None = None


@handles(Stored.SOON)
def spent(step: Step, event: Spent) -> None:
    conversation = step.session.conversation
    conversation.usage += event.usage
    conversation.spent_on = event.model or conversation.answered_by
    budget.count(step.session, event.usage, event.model)


@frozen
class ToolStarted(Event):
    call_id: str
    description: str


@handles(Stored.SOON)
def tool_started(step: Step, event: ToolStarted) -> None:
    _heard(step).tools += ((event.call_id, event.description),)
    summaries.note(step.session, f"Tool: {event.description}")
    step.touch()


@frozen
class ToolEnded(Event):
    call_id: str


@handles(Stored.SOON)
def tool_ended(step: Step, event: ToolEnded) -> None:
    worker = _heard(step)
    worker.tools = tuple((call, description) for call, description in worker.tools if call != event.call_id)
    step.files_changed()
    step.touch()


@frozen
class TurnEnded(Event):
    """One message of the model's and the results of its tool calls are complete."""


@handles(Stored.SOON)
def turn_ended(step: Step, _: TurnEnded) -> None:
    """Counts the turn's tool results as recorded. A good turn also forgives earlier restarts and crashes."""
    _heard(step).tools = ()
    news_and_mail.settle_returned_news(step.session)
    run = step.session.run
    if run and run.last and run.last.stop in ("done", "tools"):
        run.restarts_since_turn = run.supervisor_crashes = 0
        run.answered = ()
        provider_waits.request_begins(step)


@frozen
class Retrying(Event):
    """A request to the model failed, and Pi will repeat it in `delay` seconds."""

    attempt: int
    attempts: int
    delay: float
    error: str


@handles(Stored.SOON)
def retrying(step: Step, event: Retrying) -> None:
    _heard(step).retry_until = step.context.awake + event.delay
    _running(step).status = f"Retrying ({event.attempt} of {event.attempts}): {event.error}"


@frozen
class Compacting(Event):
    """Pi has begun or finished shortening the conversation to fit the model's context."""

    under_way: bool


@handles(Stored.SOON)
def compacting(step: Step, event: Compacting) -> None:
    _heard(step).compacting = event.under_way


@frozen
class DialogOpened(Event):
    dialog: Dialog


@handles(Stored.SOON)
def dialog_opened(step: Step, event: DialogOpened) -> None:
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


@frozen
class DialogClosed(Event):
    """A dialog has closed in Pi. Without an id, every dialog of other extensions has."""

    id: str | None = None


@handles(Stored.SOON)
def dialog_closed(step: Step, event: DialogClosed) -> None:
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


@frozen
class Settled(Event):
    """Pi has stopped working, and is idle until its next prompt."""

    # The person attached pressed Esc.
    interrupted: bool = False


@handles(Stored.SOON)
def settled(step: Step, event: Settled) -> None:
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
