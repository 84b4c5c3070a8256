"""What a transition asks its actor to do. The arrows name the event that reports back."""

from attrs import frozen

from .parts.conversation import Dialog, Reply
from .parts.history import Snapshot


@frozen
class Spawn:
    """Starts Pi → Spawned, then Ready or Died."""


@frozen
class End:
    """Ends Pi, or with `sweep` all that the session started, then audits its file → Ended."""

    sweep: bool


@frozen
class Locate:
    """Finds the end of the session file, after which the reply will be recorded → Located."""

    reply_id: str


@frozen
class Deliver:
    """Stores that the reply is in flight, then gives it to Pi → Prompted, PromptRejected or Unsaved."""

    reply: Reply


@frozen
class Confirm:
    """Looks for the reply in flight in the session file → Confirmed."""


@frozen
class ClearQueue:
    """Has Pi drop the messages that it has queued and not taken."""


@frozen
class SendAnswer:
    """Gives Pi the answer that a dialog holds."""

    dialog: Dialog


@frozen
class WriteName:
    """Names the session in its file: through Pi, or directly if none is running."""


@frozen
class Pause:
    """Has Pi stop once its current step is recorded → Settled."""

    # Pi stops at once if it is only waiting for the model.
    eager: bool


@frozen
class SetModel:
    """Has Pi use this model and, if one is given, this thinking level → ModelSet."""

    model: str
    thinking: str | None
    # A person named it with --model, which Pi takes even for an id that it does not list.
    may_be_unlisted: bool


@frozen
class Admit:
    """Lets Pi go on with the run that an extension started → RunStarted."""


@frozen
class Probe:
    """Asks a silent Pi whether it is waiting for its model → RequestOpen, or nothing if it is not."""


@frozen
class Summarize:
    """Asks the summary model for a title or a summary → Summarized, unless summaries are off."""

    kind: str
    ticket: int
    instructions: str
    text: str


@frozen
class PrepareWorktree:
    """Sees that any worktree is ready, and records the files → Prepared, NotPrepared or ApprovalNeeded."""


@frozen
class Measure:
    """Counts the session's changes to its files → Measured."""


@frozen
class RecordRun:
    """Records the files and the conversation as the end of the run with this number → RunRecorded."""

    number: int
    # The files when it began, unless those are the ones that the worktree was made with.
    before: Snapshot | None
    # Those of the user's checkout then, if that is being watched.
    checkout: Snapshot | None = None


@frozen
class RunCheck:
    """Runs the session's check → CheckBegan and then Checked, or NoCheck."""


@frozen
class RunReview:
    """Has another agent review the work, if that is wanted → ReviewBegan and then Reviewed, or NoReview."""


@frozen
class RunShell:
    """Stores that the shell job has begun, then runs it → Printed, Exited."""


Effect = (
    Spawn | End | Locate | Deliver | Confirm | ClearQueue | SendAnswer | WriteName | Pause | Admit
    | PrepareWorktree | Measure | RecordRun | RunCheck | RunReview | SetModel | Probe | Summarize | RunShell
)  # fmt: skip
