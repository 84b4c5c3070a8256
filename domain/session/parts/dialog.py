"""A question that a session's Pi, or the board itself, has put to the user."""

from attrs import frozen

from ..state import DialogKind

# The id of the board's own question about a repository's set-up script.
SETUP_DIALOG = "setup"


@frozen
class Dialog:
    """A question that holds a run up until it is answered."""

    id: str
    kind: DialogKind
    question: str
    options: tuple[str, ...] = ()
    # The answer is kept here until the session has a slot to go on in.
    answer: str | None = None
    # The Pi that asked is gone, so the answer travels as a reply.
    orphaned: bool = False
