"""The one loop by which work goes back to its model, for a failed check, a review or a landing alike.

Each gate may turn the work back only so often in a row. The count starts afresh when the gate is passed, and
with any run that is not itself a repair. What follows once the tries are used up is the gate's own affair.
"""

from attrs import evolve

from ..text import one_line
from .parts.conversation import Reply
from .parts.repairs import Gate, Repair
from .record import Session
from .transition import Transition

MOST_TRIES: dict[Gate, int] = {"check": 2, "review": 2, "landing": 2, "question": 5, "verdict": 1}
_REPAIRS_KEPT = 40


def tries(session: Session, gate: Gate) -> int:
    return session.repairs.tries.get(gate, 0)


def has_try_left(session: Session, gate: Gate) -> bool:
    return tries(session, gate) < MOST_TRIES[gate]


def send_back(transition: Transition, gate: Gate, cause: str, instructions: str) -> None:
    """Has the model put something right before it hears anything else, in a new run if none is under way."""
    conversation = transition.session.conversation
    reply = Reply(f"{gate}-{transition.context.now}-{tries(transition.session, gate)}", instructions)
    conversation.outbox = (reply, *conversation.outbox)
    use_try(transition, gate, cause)


def use_try(transition: Transition, gate: Gate, cause: str) -> None:
    """Counts a try, and sees that there is a run to make it in."""
    session = transition.session
    count = tries(session, gate) + 1
    transition.begin_run()
    past = (*session.repairs.past, Repair(gate, one_line(cause, 300)))[:_REPAIRS_KEPT]
    session.repairs = evolve(session.repairs, past=past, tries=session.repairs.tries | {gate: count})


def passed(session: Session, gate: Gate) -> None:
    if tries(session, gate):
        session.repairs = evolve(session.repairs, tries=session.repairs.tries | {gate: 0})
