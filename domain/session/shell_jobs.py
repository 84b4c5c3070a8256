"""Transitions for a row that runs a command instead of a model."""

from attrs import frozen

from ..text import gist
from .effects import RunShell
from .inputs import Event, Stored, handles
from .parts.run import Run
from .state import State
from .transition import Transition


def start(transition: Transition, run: Run) -> None:
    run.job, run.begun = "shell", True
    transition.session.conversation.last_text = None
    transition.session.shell_job.exit_status = None
    transition.effects.append(RunShell())


@frozen
class Printed(Event):
    """A shell job has printed more. `tail` is the end of its output so far."""

    tail: str


@handles(Stored.NEVER)
def printed(transition: Transition, event: Printed) -> None:
    transition.session.conversation.last_text = event.tail
    transition.touch()


@frozen
class Exited(Event):
    """A shell job has finished with this exit status. `tail` is the end of its output."""

    status: int
    tail: str


@handles(Stored.SOON)
def exited(transition: Transition, event: Exited) -> None:
    session = transition.session
    session.conversation.last_text = event.tail or None
    session.shell_job.exit_status = event.status
    transition.files_changed()
    if event.status:
        last_line = gist(event.tail, latest=True)
        transition.fail(f"Exited with status {event.status}: {last_line}".removesuffix(": "))
    else:
        transition.settle(State.COMPLETED)


def interrupted(transition: Transition) -> None:
    """Stops a job that was cut off, instead of restarting it: its command may not be safe to run twice."""
    transition.halt("Interrupted, and not run again by itself. Resume it to run it again.")
    transition.session.unread = True
