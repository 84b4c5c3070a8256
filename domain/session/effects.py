"""What a transition asks its actor to do. The arrows name the event that reports back."""

from attrs import frozen

from .parts.conversation import Dialog, Reply


@frozen
class Spawn:
    """Start Pi → Spawned, then Ready or Died."""


@frozen
class End:
    """End Pi, or with `sweep` all that the session started, then audit its file → Ended."""

    sweep: bool


@frozen
class Locate:
    """Find the end of the session file → Located."""

    reply_id: str


@frozen
class Deliver:
    """Put the flight on disk, then give the reply to Pi → Prompted, PromptRejected or Unsaved."""

    reply: Reply


@frozen
class Confirm:
    """Look for the reply in flight in the session file → Confirmed."""


@frozen
class ClearQueue:
    pass


@frozen
class SendAnswer:
    dialog: Dialog


@frozen
class WriteName:
    """Name the session in its file: through Pi, or directly if none is running."""


@frozen
class Pause:
    """Have Pi stop once its current step is recorded → Settled."""

    # Or at once, if it is only waiting for the model.
    eager: bool


@frozen
class Summarize:
    """→ Summarized, unless summaries are off."""

    kind: str
    ticket: int
    instructions: str
    text: str


@frozen
class PrepareWorktree:
    """See that the worktree is ready to use → Prepared, NotPrepared or ApprovalNeeded."""


@frozen
class Measure:
    """Count the changes → Measured."""


@frozen
class RunCheck:
    """→ Checked."""


@frozen
class RunShell:
    """Put it on disk that the job has begun, then run it → Printed, Exited."""


Effect = (
    Spawn | End | Locate | Deliver | Confirm | ClearQueue | SendAnswer | WriteName | Pause
    | PrepareWorktree | Measure | RunCheck | Summarize | RunShell
)  # fmt: skip
