"""What was found by reading Pi's session file, which has the last word on what Pi recorded."""

from attrs import frozen

from ..parts.conversation import Response
from ..parts.usage import Usage


@frozen
class Located:
    """The session file ends at `offset`, so the reply about to be delivered will be found after it."""

    reply_id: str
    offset: int


@frozen
class Confirmed:
    """The session file was searched for the reply in flight. `recorded` says whether it is there."""

    recorded: bool


@frozen
class Ended:
    """The processes are gone, and this is what the file gained since it was last audited."""

    # The file holds the reply that was in flight.
    flight_recorded: bool
    usage: Usage
    size: int
    # The file's last message, if the model wrote it.
    last: Response | None
    # The ids of the tool calls that have a good result in the file.
    results: frozenset[str] = frozenset()


SessionFileEvent = Located | Confirmed | Ended
