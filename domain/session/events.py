"""What can happen to a session, other than a person's command."""

from typing import Literal

from attrs import frozen

from ..worktree import Changes, Worktree
from .parts.conversation import Dialog, Response
from .parts.usage import Usage
from .parts.work import Landing
from .record import Session

# From Pi.


@frozen
class Spawned:
    pid: int
    hosted: bool = False


@frozen
class Ready:
    session_id: str | None
    model: str | None
    name: str | None


@frozen
class TrustKnown:
    trusted: bool


@frozen
class Prompted:
    """Pi's response to the reply in flight."""

    disposition: Literal["started", "queued", "handled"]
    # Steering messages from elsewhere that wait in front of it.
    ahead: int = 0


@frozen
class PromptRejected:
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


@frozen
class Streamed:
    """A sign of life from the model or a tool, with the model's text so far."""

    text: str | None = None


@frozen
class Responded:
    response: Response


@frozen
class Spent:
    usage: Usage


@frozen
class ToolStarted:
    call_id: str
    description: str


@frozen
class ToolEnded:
    call_id: str


@frozen
class TurnEnded:
    pass


@frozen
class Retrying:
    attempt: int
    attempts: int
    delay: float
    error: str


@frozen
class Compacting:
    under_way: bool


@frozen
class DialogOpened:
    dialog: Dialog


@frozen
class DialogClosed:
    """Without an id: every dialog of other extensions."""

    id: str | None = None


@frozen
class Settled:
    # The person attached pressed Esc.
    interrupted: bool = False


@frozen
class Summarized:
    kind: str
    ticket: int
    text: str
    usage: Usage


@frozen
class Renamed:
    name: str | None


@frozen
class ModelChanged:
    model: str | None


@frozen
class Drafted:
    text: str


@frozen
class Switched:
    """A hosted Pi has moved to another session file."""

    file: str
    session_id: str
    name: str | None
    created: bool
    size: int
    last_text: str | None


@frozen
class Quit:
    """The person attached has quit Pi."""


@frozen
class Died:
    reason: str
    # Starting it again would end the same way.
    hopeless: bool = False
    # The last thing that it announced is missing from its session file.
    unrecorded: bool = False


# From the session file.


@frozen
class Located:
    reply_id: str
    offset: int


@frozen
class Confirmed:
    recorded: bool


@frozen
class Ended:
    """The processes are gone, and this is what the file gained since it was last audited."""

    flight_recorded: bool
    usage: Usage
    size: int
    # The file's last message, if the model wrote it.
    last: Response | None
    # The tool calls that have a good result in it.
    results: frozenset[str] = frozenset()


# From git and other commands.


@frozen
class ApprovalNeeded:
    script: str


@frozen
class Prepared:
    """Its worktree is fit to work in."""

    # The folder was made or repaired just now.
    renewed: bool = False


@frozen
class GitIsSlow:
    # What it is waiting for, or None once it no longer is.
    command: str | None


@frozen
class NotPrepared:
    reason: str


@frozen
class Measured:
    # None if git could not tell.
    changes: Changes | None


@frozen
class Checked:
    status: int
    output: str


@frozen
class Printed:
    tail: str


@frozen
class Exited:
    status: int
    tail: str


# From its repository's actor.


@frozen
class WorktreeReady:
    worktree: Worktree
    note: str | None


@frozen
class LandingChanged:
    landing: Landing
    # Of the request to merge, once that has taken effect.
    key: str | None = None


@frozen
class Conflicted:
    """Its merge met a conflict, which it is to resolve. Giving it the same `key` again does nothing."""

    key: str
    target: str
    files: tuple[str, ...]
    # The conflict is in its worktree already.
    started: bool


@frozen
class Landed:
    """The work in its worktree is on the target branch."""

    landing: Landing


@frozen
class WorktreeKept:
    """Its worktree stays after all, as it holds more than was merged or someone uses it."""


@frozen
class Retargeted:
    """The branch that it came from has been merged into this one."""

    source: str
    target: str | None


# From other sessions.


@frozen
class Released:
    """A step's turn has come. `placed` is the session with where it works filled in."""

    previous: str
    placed: Session


@frozen
class Delegated:
    batch: str
    children: tuple[str, ...]


@frozen
class Waiting:
    begins: bool


@frozen
class NewsReturned:
    call: str
    tokens: tuple[str, ...]


@frozen
class NewsArrived:
    text: str
    tokens: tuple[str, ...]
    # A person's doing, which revives even a session that failed or is done.
    urgent: bool = False


@frozen
class MailArrived:
    key: str
    text: str
    listening: bool
    from_user: bool


@frozen
class Progressed:
    text: str


@frozen
class Briefed:
    """What its team needs of it now."""

    member: bool
    awaiting: str | None
    check: str | None


@frozen
class Sweep:
    """Its parent was stopped."""


# From the supervisor.


@frozen
class StartWithoutPrompt:
    """Make the worktree ready, with nothing for the model to do."""


@frozen
class Adopted:
    """A session that began in the user's own Pi has been put on the board."""


@frozen
class HandedOver:
    """The user's own Pi stopped between steps, for the board to carry on."""


@frozen
class Attached:
    interrupt: bool


@frozen
class Detached:
    pass


@frozen
class Admission:
    # None admits the run.
    waiting_for: str | None


@frozen
class Tick:
    """Time has passed, so the watchdog looks at the session."""


@frozen
class Reap:
    """Its idle worker is no longer wanted."""


@frozen
class Noted:
    topic: str
    text: str | None


@frozen
class Unsaved:
    """The store could not take the mark that must precede a delivery."""

    reason: str


@frozen
class Drain:
    """The supervisor will restart: let the running tools finish."""


@frozen
class Suspend:
    """The supervisor is going down now."""


@frozen
class Recover:
    """A new supervisor found this session active in the store."""


@frozen
class Purged:
    """Its files are gone, so its actor takes the row out of the store. This is no transition."""


@frozen
class Crashed:
    """The session's actor raised."""

    error: str


Event = (
    Spawned | Ready | TrustKnown | Prompted | PromptRejected | RunStarted | UserMessage | Streamed
    | Responded | Spent | ToolStarted | ToolEnded | TurnEnded | Retrying | Compacting | DialogOpened
    | DialogClosed | Settled | Died | Located | Confirmed | Ended | Admission | Tick | Reap | Noted
    | Unsaved | Drain | Suspend | Recover | Crashed | StartWithoutPrompt | ApprovalNeeded | Prepared
    | NotPrepared | Measured | Checked | Conflicted | Landed | WorktreeKept | Summarized | Renamed
    | ModelChanged | Drafted | Switched | Quit | Adopted | HandedOver | Attached | Detached | Printed
    | Exited | Released | Delegated | Waiting | NewsReturned | NewsArrived | MailArrived | Progressed
    | Briefed | Sweep | Retargeted | Expecting | Purged
    | GitIsSlow | WorktreeReady | LandingChanged
)  # fmt: skip
