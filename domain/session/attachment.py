"""Transitions for a person who is attached to the session, at Pi's own interface.

That takes a hosted Pi, which is an interactive one. A headless Pi is replaced between two steps.
"""

from attrs import frozen

from ..errors import Code, Refusal
from ..text import one_line
from . import summaries, why_not
from .command_handlers import refuse_if_archived
from .effects import Pause, Spawn
from .inputs import Event, Stored, handles
from .parts.run import WorkerState
from .record import Session
from .state import State
from .transition import Transition


@frozen
class Attached(Event):
    """A person has attached. With `interrupt`, a headless Pi's run is stopped rather than awaited."""

    interrupt: bool


@handles(Stored.SOON)
def attached(transition: Transition, event: Attached) -> None:
    session = transition.session
    _refuse_if_not_attachable(session)
    session.terminal.attached = True
    session.terminal.detached_because = None
    session.unread = False
    hosted = session.worker and session.worker.hosted
    if event.interrupt and session.run and not hosted:
        transition.halt("Interrupted to attach")
        # Some background agents are processes of their own, which would outlive Pi.
        transition.end(sweep=bool(session.background.agents))


def _refuse_if_not_attachable(session: Session) -> None:
    refuse_if_archived(session)
    why_not.require(why_not.attach, session)
    if session.launch.shell:
        raise Refusal(
            f"{session.id} is a shell job, so it has no Pi. Peek at it, or use `agent-board logs -f`.",
            Code.WRONG_STATE,
        )
    if session.family.deferred:
        raise Refusal(
            f"{session.id} is waiting for the step before it. Attach when it has started.", Code.WRONG_STATE
        )


@frozen
class Detached(Event):
    pass


@handles(Stored.SOON)
def detached(transition: Transition, _: Detached) -> None:
    session = transition.session
    session.terminal.attached = False
    session.unread = False
    if session.worker:
        session.worker.heard = transition.context.awake


def advance(transition: Transition) -> None:
    """Makes the next move towards a hosted Pi for whoever is attached, without cutting a step short."""
    session, worker = transition.session, transition.session.worker
    if not session.terminal.attached or transition.context.closing:
        return
    if worker is None:
        if _folder_is_ready(session):
            session.worker = WorkerState(heard=transition.context.awake)
            transition.effects.append(Spawn())
        return
    if worker.hosted or not worker.pid or worker.pausing:
        return
    if worker.background.agents or worker.background.waking:
        return
    has_job = session.run and session.run.job
    if worker.busy:
        worker.pausing = True
        transition.effects.append(Pause(eager=False))
    elif not (session.conversation.flight or session.conversation.dialogs or has_job):
        transition.end(sweep=False)


def _folder_is_ready(session: Session) -> bool:
    worktree = session.work.worktree
    preparing = session.run and session.run.job == "prepare"
    return worktree is None or (worktree.status == "ready" and not preparing)


@frozen
class Quit(Event):
    """The person attached has quit Pi."""


@handles(Stored.SOON)
def quit_pi(transition: Transition, _: Quit) -> None:
    run, worker = transition.session.run, transition.session.worker
    has_agents = bool(transition.session.background.agents)
    if run and worker and (worker.busy or has_agents):
        transition.halt("Pi was quit in the middle of a run")
    transition.end(sweep=has_agents)


@frozen
class Drafted(Event):
    """The person attached has left this text in Pi's editor."""

    text: str


@handles(Stored.UNTIL_IT_WORKS)
def drafted(transition: Transition, event: Drafted) -> None:
    transition.session.terminal.editor_text = event.text


@frozen
class Renamed(Event):
    """Pi reports a new name for the session, which may be one that the board gave it."""

    name: str | None


@handles(Stored.SOON)
def renamed(transition: Transition, event: Renamed) -> None:
    """Takes over a name that the user gave in Pi. Pi also reports the board's own, which are ignored."""
    session, conversation = transition.session, transition.session.conversation
    given_by_board = session.worker.names if session.worker else ()
    if not event.name or event.name == conversation.name_in_file or event.name in given_by_board:
        return
    session.name = one_line(event.name)
    session.summary.named = True
    conversation.name_in_file = event.name


@frozen
class Switched(Event):
    """A hosted Pi has moved to another session file."""

    file: str
    session_id: str
    name: str | None
    # The board's Pi made the file, so a purge may remove it.
    created: bool
    size: int
    last_text: str | None


@handles(Stored.UNTIL_IT_WORKS)
def switched(transition: Transition, event: Switched) -> None:
    """Has the row follow Pi to another conversation. The old one stays in Pi's /resume."""
    session, conversation, outcome = (
        transition.session,
        transition.session.conversation,
        transition.session.outcome,
    )
    conversation.file = event.file
    conversation.owns_file = event.created
    conversation.pi_id = event.session_id
    conversation.name_in_file = event.name
    conversation.last_text = event.last_text
    conversation.flight = None
    # The row keeps its usage so far, and adds only what the new file gains from here on.
    conversation.audited = conversation.usage
    conversation.audited_to = event.size

    if event.name:
        session.name = one_line(event.name)
    outcome.forget_error_and_question()
    if session.worker:
        session.worker.wrote = False
    summaries.outdate(session)
    transition.settle(State.IDLE)
