"""The transition for a step of a chain whose turn has come."""

from attrs import evolve, frozen

from .inputs import Event, Stored, handles
from .record import Session
from .transition import Transition

# In a step's prompt or command, this stands for the last text of the steps before it.
PREVIOUS = "{previous}"
# A shell job gets that text in a variable, and Linux refuses a variable of 128 KiB.
_VARIABLE_BYTES = 100_000


@frozen
class Released(Event):
    """The turn of a chain's step has come.

    `previous` is the last text of the steps before it. `placed` is the session with where it works
    filled in.
    """

    previous: str
    placed: Session


@handles(Stored.SOON)
def released(transition: Transition, event: Released) -> None:
    """Puts the session in the place chosen for it, and hands it the text of the steps before it."""
    session = transition.session = event.placed
    session.family.deferred = None
    if session.launch.shell:
        tail = event.previous.encode(errors="replace")[-_VARIABLE_BYTES:]
        session.shell_job.previous = tail.decode(errors="ignore")
        return
    outbox = session.conversation.outbox
    if outbox and PREVIOUS in outbox[0].text:
        prompt, *later = outbox
        # It needs a new id, as the store writes each reply's text once.
        filled = evolve(prompt, id=f"{prompt.id}+", text=prompt.text.replace(PREVIOUS, event.previous))
        session.conversation.outbox = (filled, *later)
