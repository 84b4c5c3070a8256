"""The transition for a step of a chain whose turn has come."""

from attrs import evolve

from . import events
from .step import Step

# In a step's prompt or command, this stands for the last text of the steps before it.
PREVIOUS = "{previous}"
# A shell job gets that text in a variable, and Linux refuses a variable of 128 KiB.
_VARIABLE_BYTES = 100_000


def released(step: Step, event: events.Released) -> None:
    session = step.session = event.placed
    session.family.deferred = None
    if session.launch.shell:
        session.shell_job.previous = event.previous.encode(errors="replace")[-_VARIABLE_BYTES:].decode(
            errors="ignore"
        )
    elif session.conversation.outbox and PREVIOUS in (prompt := session.conversation.outbox[0]).text:
        # A new id, as the store writes each reply's text once.
        filled = evolve(prompt, id=f"{prompt.id}+", text=prompt.text.replace(PREVIOUS, event.previous))
        session.conversation.outbox = (filled, *session.conversation.outbox[1:])
