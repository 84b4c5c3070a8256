"""What the commands run for a session report: git, the set-up script, the check and a shell job."""

from attrs import frozen

from ...worktree import Changes
from ..parts.history import Recording, Snapshot


@frozen
class ApprovalNeeded:
    """The repository's set-up script may run in the new worktree only if the user agrees."""

    script: str
    digest: str


@frozen
class ScriptApproved:
    """On another row, the user has said yes to the set-up script with this digest."""

    digest: str


@frozen
class SetUpPrinted:
    """The set-up of the session's worktree has printed more, and this is its last line."""

    line: str


@frozen
class Prepared:
    """The session's worktree is fit to work in, and the files that its run begins with are recorded."""

    # The folder was made or repaired just now.
    renewed: bool = False
    # Its files, unless those are the ones that it was made with.
    files: Snapshot | None = None
    # The files in the user's checkout, if no fence keeps the session out of that.
    checkout: Snapshot | None = None


@frozen
class RunRecorded:
    """The files and the conversation have been recorded as the end of the run with this number."""

    number: int
    recording: Recording


@frozen
class GitIsSlow:
    """A git command has kept the session waiting for long, or has stopped doing so."""

    # What it is waiting for, or None once it no longer is.
    command: str | None


@frozen
class AwaitsTurn:
    """The session's check or set-up waits for others in its repository or for memory, or no longer does."""

    is_waiting: bool
    for_memory: bool = False


@frozen
class NotPrepared:
    """The session's worktree could not be made fit to work in."""

    reason: str


@frozen
class Measured:
    """The session's changes to its files have been counted."""

    # None if git could not tell.
    changes: Changes | None
    # The names that its renamed files had before.
    renamed_from: tuple[str, ...] = ()
    # Why a child's work could not be committed first. It is empty if it was, and None if that was not tried.
    commit_refusal: str | None = None


@frozen
class CheckBegan:
    """The check at the end of a run has begun. It is the repository's, or else the session's own."""

    command: str
    of_repository: bool


@frozen
class NoCheck:
    """Neither the session nor its repository has a check."""


@frozen
class Checked:
    """The session's check has finished with this exit status."""

    status: int
    output: str


@frozen
class CheckAsked:
    """A person wants this check run now, outside any run. The session may refuse."""

    command: str
    of_repository: bool


@frozen
class AskedCheckEnded:
    """The check that a person asked for is over."""

    # None if it was interrupted.
    result: Checked | None


@frozen
class Printed:
    """A shell job has printed more. `tail` is the end of its output so far."""

    tail: str


@frozen
class Exited:
    """A shell job has finished with this exit status. `tail` is the end of its output."""

    status: int
    tail: str


ProcessEvent = (
    ApprovalNeeded | ScriptApproved | SetUpPrinted | Prepared | GitIsSlow | AwaitsTurn
    | NotPrepared | Measured | RunRecorded
    | CheckBegan | NoCheck | Checked | CheckAsked | AskedCheckEnded | Printed | Exited
)  # fmt: skip
