"""A session's conversation: the Pi session file that holds it, and what is on its way into that file."""

from typing import Literal

from attrs import Factory, define, frozen

from ..state import DialogKind
from .usage import Usage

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


@frozen
class Reply:
    """A prompt or reply that waits in the outbox."""

    id: str
    text: str
    # It waits until the run under way has finished, instead of steering that run.
    follow_up: bool = False
    # It is the board's own word to the model about an interruption, and is not counted as the user's.
    note: bool = False
    images: tuple[str, ...] = ()


@define
class Flight:
    """The one reply that Pi has been given and has not yet recorded."""

    reply_id: str
    # It is the user message that follows `ahead` others after this byte of the session file.
    offset: int
    ahead: int = 0
    # How many user messages Pi has announced since it was given the reply.
    seen: int = 0
    disposition: Literal["started", "queued"] | None = None


@frozen
class Response:
    """One message from the model."""

    text: str
    stop: Literal["done", "tools", "error", "cut_off", "aborted"]
    error: str | None = None
    usage: Usage = Factory(Usage)
    # The model that wrote it, which a virtual model chooses for each request.
    model: str | None = None


@define
class Conversation:
    # Pi's session file. For a shell job, the file that holds its output.
    file: str
    # The board made the file, so a purge may remove it.
    owns_file: bool = True
    # Pi's own id and name for the session.
    pi_id: str | None = None
    name_in_file: str | None = None
    model: str | None = None
    last_text: str | None = None

    usage: Usage = Factory(Usage)
    # The model that last answered, and the one that its latest tokens went to, which may be an extension's.
    answered_by: str | None = None
    spent_on: str | None = None
    # The usage that the file records up to a byte. Pi's live events can be missed, but its file can't.
    audited: Usage = Factory(Usage)
    audited_to: int = 0
    # If it was adopted, the key under which the ledger has what that file's conversation has cost.
    adopted_key: str | None = None

    outbox: tuple[Reply, ...] = ()
    # The keys of recent replies and answers, so that a repeated request is ignored.
    accepted: tuple[str, ...] = ()
    flight: Flight | None = None
    dialogs: tuple[Dialog, ...] = ()
