"""What the supervisor tells a session about slots, time, attachment, and its own stops and starts."""

from attrs import frozen

from ..parts.models import Route


@frozen
class StartWithoutPrompt:
    """The session is to start with nothing for a model to do: it makes its worktree or runs its job."""


@frozen
class Adopted:
    """A session that began in the user's own Pi has been put on the board."""


@frozen
class HandedOver:
    """The user's own Pi stopped between steps, for the board to carry on."""


@frozen
class Attached:
    """A person has attached. With `interrupt`, a headless Pi's run is stopped rather than awaited."""

    interrupt: bool


@frozen
class Detached:
    pass


@frozen
class Admission:
    """The scheduler has given the run a slot, or says what it must wait for."""

    # None admits the run.
    waiting_for: str | None
    route: Route | None = None
    # No run may begin, as the daily budget is spent.
    is_out_of_budget: bool = False


@frozen
class FenceChosen:
    """The settings and this machine have been looked at again, to see whether the session has a fence."""

    is_on: bool
    # It has more to cover than when the session's Pi was started.
    has_grown: bool = False


@frozen
class Tick:
    """Time has passed, so the watchdog looks at the session."""


@frozen
class ClockSetBack:
    """The time of day has jumped back by this many seconds."""

    seconds: float


@frozen
class Reap:
    """The session's idle Pi is no longer wanted."""


@frozen
class Noted:
    """The row's standing remark on a topic is set, or without `text` removed."""

    topic: str
    text: str | None


@frozen
class Unsaved:
    """The store could not take the mark that must precede a delivery."""

    reason: str


@frozen
class Drain:
    """The supervisor will restart once the running tools have finished."""


@frozen
class Suspend:
    """The supervisor is going down now."""


@frozen
class Recover:
    """A new supervisor found this session active in the store."""


@frozen
class Purged:
    """The session's files are gone, so its actor takes the row out of the store. This is no transition."""


@frozen
class Crashed:
    """The session's actor raised an exception."""

    error: str


SupervisorEvent = (
    StartWithoutPrompt | Adopted | HandedOver | Attached | Detached | Admission | Tick | Reap | Noted
    | FenceChosen | ClockSetBack | Unsaved | Drain | Suspend | Recover | Purged | Crashed
)  # fmt: skip
