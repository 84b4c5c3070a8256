"""The requests for what the board keeps in the store, such as drafts."""

from typing import Any

from .request import Request


class Remember(Request[None], in_passing=True):
    """Stores a value of the board's own, such as a draft. None forgets it."""

    key: str
    value: Any


class Recall(Request[dict[str, object]], confined="reads", in_passing=True):
    """Answers with all that `Remember` has stored, by key."""
