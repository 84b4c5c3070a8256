"""Transitions for what a living Pi reports."""

from attrs import evolve, frozen

from ..policy import SUMMARY_INTERVAL
from ..text import one_line
from . import (
    assuming,
    budget,
    delivery,
    extensions,
    model_choice,
    news_and_mail,
    provider_waits,
    review_gate,
    summaries,
)
from .inputs import Event, Stored, handles
from .news_and_mail import note_closing_words
from .parts.conversation import Dialog, Response
from .parts.notes import Topic
from .parts.run import Run, WorkerState
from .parts.usage import Usage
from .transition import Transition

# How long an expected run is waited for. It may never come, as another extension can consume its prompt.
_EXPECT_SECONDS = 10.0
_UNTRUSTED = "The project's .pi/ was skipped as untrusted. Open pi there and use /trust to load it."


def _heard(transition: Transition) -> WorkerState:
    """Records that Pi has just shown a sign of life, and returns its state."""
    worker = transition.session.worker
    assert worker is not None, "only a living worker reports"
    worker.heard, worker.quiet_minutes = transition.context.awake, 0
    return worker


def _running(transition: Transition) -> Run:
    """Returns the run that Pi is at work on, beginning one if need be: an extension can start a run too."""
    run = transition.begin_run()
    if not transition.session.conversation.dialogs and not transition.session.background.waking:
        run.admitted = True
    transition.touch()
    return run


@frozen
class Spawned(Event):
    """Pi's process has started. A `hosted` one is interactive, so a terminal can be attached to it."""

    pid: int
    hosted: bool = False
    is_fenced: bool = False


@handles(Stored.SOON)
def spawned(transition: Transition, event: Spawned) -> None:
    worker = _heard(transition)
    worker.pid, worker.hosted = event.pid, event.hosted
    worker.is_fenced = event.is_fenced
    transition.session.terminal.start_hosted = False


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
def ready(transition: Transition, event: Ready) -> None:
    """Records what a newly started Pi knows, including a name given in Pi since the board last looked."""
    _heard(transition).ready = True
    session, conversation = transition.session, transition.session.conversation
    conversation.pi_id = event.session_id
    model_choice.pi_started(
        transition, event.model, is_priced=event.is_priced, is_recorded=event.is_model_recorded
    )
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
def trust_known(transition: Transition, event: TrustKnown) -> None:
    noted(transition, Noted(Topic.TRUST, None if event.trusted else _UNTRUSTED))


@frozen
class Noted(Event):
    """The row's standing remark on a topic is set, or without `text` removed."""

    topic: Topic
    text: str | None


@handles(Stored.SOON)
def noted(transition: Transition, event: Noted) -> None:
    if event.text:
        transition.session.notes[event.topic] = event.text
    else:
        transition.session.notes.pop(event.topic, None)


@frozen
class Expecting(Event):
    """An extension has given Pi a prompt, and a run will follow."""


@handles(Stored.SOON)
def expecting(transition: Transition, _: Expecting) -> None:
    """Keeps the run from ending while Pi is about to start on an extension's prompt."""
    run = transition.session.run
    if run is None:
        return
    worker = _heard(transition)
    if not worker.busy and not worker.background.waking:
        run.not_before = transition.context.awake + _EXPECT_SECONDS


@frozen
class RunStarted(Event):
    pass


@handles(Stored.SOON)
def run_started(transition: Transition, _: RunStarted) -> None:
    conversation, work = transition.session.conversation, transition.session.work
    worker = _heard(transition)
    worker.busy = True
    worker.retry_until = 0.0
    # A wake-up that was aborted while it waited starts too, only to end at once.
    worker.background = evolve(worker.background, waking=False)
    # Whoever is attached has answered an old question in their own way.
    conversation.dialogs = tuple(dialog for dialog in conversation.dialogs if not dialog.orphaned)
    run = _running(transition)
    run.status = "Thinking…"
    run.not_before = 0.0
    run.checked = run.reviewed = False
    review_gate.outdate(transition.session)
    model_choice.run_started(transition)
    provider_waits.request_begins(transition)
    if work.check and work.check.status == "passed":
        work.check = None
    # With a reply in flight, the run counts as begun only once the session file has that reply.
    if conversation.flight is None:
        run.begun = True
    if worker.summary_after < transition.context.awake:
        worker.summary_after = transition.context.awake + SUMMARY_INTERVAL


@frozen
class Streamed(Event):
    """The model or a tool has shown a sign of life. `text` is the model's text so far."""

    text: str | None = None


@handles(Stored.NEVER)
def streamed(transition: Transition, event: Streamed) -> None:
    _heard(transition)
    transition.touch()
    if event.text and transition.session.run:
        transition.session.conversation.last_text = event.text
        transition.session.run.status = None


@frozen
class Responded(Event):
    """The model has finished a message."""

    response: Response


@handles(Stored.SOON)
def responded(transition: Transition, event: Responded) -> None:
    response = event.response
    streamed(transition, Streamed(response.text))
    if run := transition.session.run:
        run.last = response
    if response.stop not in ("error", "aborted"):
        provider_waits.answered(transition)
    if response.stop == "done":
        note_closing_words(transition.session, response.text)
    if response.text:
        summaries.note(transition.session, f"Agent: {response.text}")
    transition.session.conversation.answered_by = response.model
    spent(transition, Spent(response.usage, response.model))


@frozen
class Spent(Event):
    """Tokens were used outside the model's own messages, as for a compaction or by an extension."""

    usage: Usage
    model: str | None = None


@handles(Stored.SOON)
def spent(transition: Transition, event: Spent) -> None:
    conversation = transition.session.conversation
    conversation.usage += event.usage
    conversation.spent_on = event.model or conversation.answered_by
    budget.count(transition.session, event.usage, event.model)


@frozen
class ToolStarted(Event):
    call_id: str
    description: str


@handles(Stored.SOON)
def tool_started(transition: Transition, event: ToolStarted) -> None:
    _heard(transition).tools += ((event.call_id, event.description),)
    summaries.note(transition.session, f"Tool: {event.description}")
    transition.touch()


@frozen
class ToolEnded(Event):
    call_id: str


@handles(Stored.SOON)
def tool_ended(transition: Transition, event: ToolEnded) -> None:
    worker = _heard(transition)
    worker.tools = tuple((call, description) for call, description in worker.tools if call != event.call_id)
    transition.files_changed()
    transition.touch()


@frozen
class TurnEnded(Event):
    """One message of the model's and the results of its tool calls are complete."""


@handles(Stored.SOON)
def turn_ended(transition: Transition, _: TurnEnded) -> None:
    """Counts the turn's tool results as recorded. A good turn also forgives earlier restarts and crashes."""
    _heard(transition).tools = ()
    news_and_mail.settle_returned_news(transition.session)
    run = transition.session.run
    if run and run.last and run.last.stop in ("done", "tools"):
        run.restarts_since_turn = run.supervisor_crashes = 0
        run.answered = ()
        provider_waits.request_begins(transition)


@frozen
class Retrying(Event):
    """A request to the model failed, and Pi will repeat it in `delay` seconds."""

    attempt: int
    attempts: int
    delay: float
    error: str


@handles(Stored.SOON)
def retrying(transition: Transition, event: Retrying) -> None:
    _heard(transition).retry_until = transition.context.awake + event.delay
    _running(transition).status = f"Retrying ({event.attempt} of {event.attempts}): {event.error}"


@frozen
class Compacting(Event):
    """Pi has begun or finished shortening the conversation to fit the model's context."""

    under_way: bool


@handles(Stored.SOON)
def compacting(transition: Transition, event: Compacting) -> None:
    _heard(transition).compacting = event.under_way


@frozen
class DialogOpened(Event):
    dialog: Dialog


@handles(Stored.SOON)
def dialog_opened(transition: Transition, event: DialogOpened) -> None:
    """Shows a question. Outside a run it begins one, which remembers the state to go back to."""
    session = transition.session
    if session.run is None:
        # A menu that the person attached has opened is no work of the session's.
        if event.dialog.kind == "attach" and session.terminal.attached:
            return
        before = transition.outcome_at_rest()
        transition.begin_run().before = before
    dialog = assuming.put_back(transition, event.dialog)
    session.conversation.dialogs += (dialog,)
    session.unread = True
    transition.touch()


@frozen
class DialogClosed(Event):
    """A dialog has closed in Pi. Without an id, every dialog of other extensions has."""

    id: str | None = None


@handles(Stored.SOON)
def dialog_closed(transition: Transition, event: DialogClosed) -> None:
    _heard(transition)
    conversation = transition.session.conversation
    if event.id:
        still_open = tuple(dialog for dialog in conversation.dialogs if dialog.id != event.id)
    else:
        still_open = tuple(dialog for dialog in conversation.dialogs if dialog.kind == "ask")
    if still_open != conversation.dialogs:
        conversation.dialogs = still_open
        # Pi goes on whether or not a slot is free.
        _running(transition)


@frozen
class Settled(Event):
    """Pi has stopped working, and is idle until its next prompt."""

    # The person attached pressed Esc.
    interrupted: bool = False


@handles(Stored.SOON)
def settled(transition: Transition, event: Settled) -> None:
    """Records that Pi is idle. Whether that ends the run is decided in lifecycle.py."""
    worker = _heard(transition)
    worker.busy = worker.compacting = False
    worker.tools = ()
    if worker.pausing:
        extensions.end_if_paused(transition)
        return
    if transition.session.is_delegated:
        # Counting a child's changes also commits them.
        transition.files_changed()
    delivery.run_settled(transition)
    if event.interrupted and transition.session.run and not worker.background.agents:
        transition.halt("Interrupted in Pi")
