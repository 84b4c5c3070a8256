"""What a session's Pi process reports."""

from typing import Literal

from attrs import frozen

from ..parts.conversation import Response
from ..parts.dialog import Dialog
from ..parts.models import Setback
from ..parts.usage import Usage


@frozen
class Spawned:
    """Pi's process has started. A `hosted` one is interactive, so a terminal can be attached to it."""

    pid: int
    hosted: bool = False
    is_fenced: bool = False


@frozen
class Ready:
    """Pi has finished starting, and says what it knows of the session."""

    session_id: str | None
    model: str | None
    name: str | None
    is_priced: bool = True
    # The session file names that model, or none. If not, Pi may have taken it for want of the one named.
    is_model_recorded: bool = False


@frozen
class TrustKnown:
    """Pi has said whether it trusts the project, and so whether it loaded the project's .pi/."""

    trusted: bool


@frozen
class Prompted:
    """Pi has accepted the reply in flight.

    It started a run with it, queued it to steer the run under way, or had an extension handle it.
    """

    disposition: Literal["started", "queued", "handled"]
    # How many steering messages from elsewhere wait in front of it.
    ahead: int = 0


@frozen
class PromptRejected:
    """Pi has refused the reply in flight. If the cause is `transient`, it is sent again later."""

    error: str
    transient: bool


@frozen
class Expecting:
    """An extension has given Pi a prompt, and a run will follow."""


@frozen
class RunStarted:
    pass


@frozen
class UserMessage:
    """Pi has added a user's message to the conversation."""

    text: str = ""


@frozen
class Streamed:
    """The model or a tool has shown a sign of life. `text` is the model's text so far."""

    text: str | None = None


@frozen
class Responded:
    """The model has finished a message."""

    response: Response


@frozen
class Spent:
    """Tokens were used outside the model's own messages, as for a compaction or by an extension."""

    usage: Usage
    model: str | None = None


@frozen
class RequestOpen:
    """Pi has answered a `Probe`: it is well, and waits for its model."""


@frozen
class ToolStarted:
    call_id: str
    description: str


@frozen
class ToolEnded:
    call_id: str


@frozen
class TurnEnded:
    """One message of the model's and the results of its tool calls are complete."""


@frozen
class Retrying:
    """A request to the model failed, and Pi will repeat it in `delay` seconds."""

    attempt: int
    attempts: int
    delay: float
    error: str


@frozen
class Compacting:
    """Pi has begun or finished shortening the conversation to fit the model's context."""

    under_way: bool


@frozen
class DialogOpened:
    dialog: Dialog


@frozen
class DialogClosed:
    """A dialog has closed in Pi. Without an id, every dialog of other extensions has."""

    id: str | None = None


@frozen
class Settled:
    """Pi has stopped working, and is idle until its next prompt."""

    # The person attached pressed Esc.
    interrupted: bool = False


@frozen
class Summarized:
    """The summary model has answered a `Summarize` effect, whose `kind` and `ticket` these are."""

    kind: str
    ticket: int
    text: str
    usage: Usage
    model: str | None = None
    # The `summary_model` that it was asked with, and why that gave no answer.
    wanted: str = ""
    error: str | None = None


@frozen
class Renamed:
    """Pi reports a new name for the session, which may be one that the board gave it."""

    name: str | None


@frozen
class ModelChanged:
    model: str | None
    is_priced: bool = True


@frozen
class ModelSet:
    """Pi has carried out a `SetModel` effect, or says why it can't."""

    model: str
    thinking: str | None
    error: str | None = None


@frozen
class ProviderFailed:
    """A request to the model has failed. Without a `setback`, time will not cure the cause."""

    error: str
    setback: Setback | None


@frozen
class Typed:
    """The person attached has sent an idle Pi a message."""


@frozen
class Drafted:
    """The person attached has left this text in Pi's editor."""

    text: str


@frozen
class Switched:
    """A hosted Pi has moved to another session file."""

    file: str
    session_id: str
    name: str | None
    # The board's Pi made the file, so a purge may remove it.
    created: bool
    size: int
    last_text: str | None


@frozen
class Quit:
    """The person attached has quit Pi."""


@frozen
class Died:
    """Pi has exited unasked, or could not be started."""

    reason: str
    # Starting it again would end the same way.
    hopeless: bool = False
    # The last thing that it announced is missing from its session file.
    unrecorded: bool = False
    # Another Pi has added to its session file, so it left before writing anything.
    is_outdated: bool = False


PiEvent = (
    Spawned | Ready | TrustKnown | Prompted | PromptRejected | Expecting | RunStarted | UserMessage
    | Streamed | Responded | Spent | ToolStarted | ToolEnded | TurnEnded | Retrying | Compacting
    | DialogOpened | DialogClosed | Settled | Summarized | Renamed | ModelChanged | Drafted | Switched
    | ModelSet | ProviderFailed | RequestOpen | Typed | Quit | Died
)  # fmt: skip
