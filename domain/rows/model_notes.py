"""Words what a row says about its model: a fallback in use, or a cost that its budget can't see."""

from ..session import budget
from ..session.record import Session


def model_notes(session: Session) -> dict[str, str]:
    """Returns the notes, by the flag that stands for each on the row's own line."""
    notes, model = {}, session.conversation.model
    if chosen := session.models.returns_to:
        notes["fallback"] = (
            f"It went on with {model}, as {chosen} was limited. Its next run goes back to that."
        )
    return notes | budget.notes(session)
