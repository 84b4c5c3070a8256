"""Transitions for a row that runs a command instead of a model."""

from attrs import frozen

from ..text import gist
from .effects import RunShell
from .inputs import Event, Stored, handles
from .parts.run import Run
from .state import State
from .step import Step


def start(step: Step, run: Run) -> None:
    run.job, run.begun = "shell", True
    step.session.conversation.last_text = None
    step.session.shell_job.exit_status = None
    step.effects.append(RunShell())


@frozen
class Printed(Event):
    """A shell job has printed more. `tail` is the end of its output so far."""

    tail: str


@handles(Stored.NEVER)
def printed(step: Step, event: Printed) -> None:
    step.session.conversation.last_text = event.tail
    step.touch()


@frozen
class Exited(Event):
    """A shell job has finished with this exit status. `tail` is the end of its output."""

    status: int
    tail: str


@handles(Stored.SOON)
def exited(step: Step, event: Exited) -> None:
    session = step.session
    session.conversation.last_text = event.tail or None
    session.shell_job.exit_status = event.status
    step.files_changed()
    if event.status:
        last_line = gist(event.tail, latest=True)
        step.fail(f"Exited with status {event.status}: {last_line}".removesuffix(": "))
    else:
        step.settle(State.COMPLETED)


def interrupted(step: Step) -> None:
    """Stops a job that was cut off, instead of restarting it: its command may not be safe to run twice."""
    step.halt("Interrupted, and not run again by itself. Resume it to run it again.")
    step.session.unread = True
