"""What `--assume` does: the model is told that nobody is there, and its questions are put back to it.

What it hears then is plainly the board's word, and no answer. A question that it insists on reaches the user,
as does any dialog of another extension.
"""

import re

from attrs import evolve

from ..text import one_line
from . import repairs
from .parts.conversation import Dialog
from .record import Session
from .transition import Transition

INSTRUCTIONS = (
    "Nobody is there to answer questions. Where you would ask, decide for yourself, preferring what is easy "
    "to undo, and end your last message with a list under the heading “Assumptions”. Use board_ask only if "
    "the job can't be done honestly without an answer."
)
_PUT_BACK = (
    "[agent-board] This is not the user's answer: they are away, and have not seen your question. Decide for "
    "yourself, carry on, and list what you assumed under the heading “Assumptions”. If the job can't be done "
    "honestly without an answer, ask again in the same words, and it will wait for them."
)
_HEADING = re.compile(r"(?im)^[#*_ ]*(?:assumptions?|assumed)\b[*_ ]*(?::[*_ ]*|$)")


def put_back(transition: Transition, dialog: Dialog) -> Dialog:
    """Returns a dialog that has just opened, with the board's word as its answer if it is not to wait."""
    session = transition.session
    # A plan's task knows to ask this way only if it can't go on, and a child's parent is there to answer.
    may_wait = dialog.kind != "ask" or session.family.task or session.launch.intercom
    if may_wait or not _is_left_to_model(session, dialog.question):
        return dialog
    repairs.use_try(transition, "question", dialog.question)
    return evolve(dialog, answer=_PUT_BACK)


def puts_back_closing_question(transition: Transition, question: str) -> bool:
    """Has the model go on, if the question with which it ended its turn is not to wait."""
    if is_put_back := _is_left_to_model(transition.session, question):
        repairs.send_back(transition, "question", question, _PUT_BACK)
    return is_put_back


def _is_left_to_model(session: Session, question: str) -> bool:
    if not session.launch.assume or session.terminal.attached:
        return False
    is_repeated = one_line(question, 300) in questions_put_back(session)
    return not is_repeated and repairs.has_try_left(session, "question")


def questions_put_back(session: Session) -> list[str]:
    return [each.cause for each in session.repairs.past if each.gate == "question"]


def without_assumptions(text: str) -> tuple[str, str]:
    """Splits a model's closing words into what it did, and what it lists as assumed."""
    did, *assumed = _HEADING.split(text, maxsplit=1)
    return did.strip(), "".join(assumed).strip()
