"""Transitions for a row that runs a command instead of a model."""

from ..text import gist
from . import events
from .effects import RunShell
from .parts.run import Run
from .state import State
from .step import Step


def start(step: Step, run: Run) -> None:
    run.job, run.begun = "shell", True
    step.session.conversation.last_text = None
    step.session.shell_job.exit_status = None
    step.effects.append(RunShell())


def printed(step: Step, event: events.Printed) -> None:
    step.session.conversation.last_text = event.tail
    step.touch()


def exited(step: Step, event: events.Exited) -> None:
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
