"""A session's current run, the Pi or shell job that carries it out, and how the last run ended."""

from typing import Literal

from attrs import Factory, define, frozen

from ..state import State, WaitKind
from .conversation import Dialog, Response
from .extensions import NO_BACKGROUND, Background
from .models import ProviderWait

# A reading of a clock that stands still while the machine sleeps. It means nothing to another
# supervisor. Every other time in a session is seconds since the epoch.
Awake = float


@frozen
class EarlierOutcome:
    """How a session stood at rest, before something that may be taken back, or prove to be no run at all."""

    state: State
    error: str | None
    question: str | None
    options: tuple[str, ...]


@define
class Outcome:
    """What the last run left for a person to read or answer."""

    error: str | None = None
    # A question that the model ended its run with.
    question: str | None = None
    options: tuple[str, ...] = ()
    stopped_because: str | None = None
    # How it stood when it was marked done, so that the mark can be taken back.
    before_done: EarlierOutcome | None = None

    def forget_error_and_question(self) -> None:
        self.error, self.question, self.options = None, None, ()

    def go_back_to(self, earlier: EarlierOutcome) -> None:
        self.error, self.question, self.options = earlier.error, earlier.question, earlier.options


@frozen
class Wait:
    """What keeps a queued run from starting."""

    kind: WaitKind
    # The row's summary meanwhile.
    text: str
    # The session's id, the model or the path that it waits for, and when that is expected to be over.
    on: str | None = None
    until: float | None = None


@define
class Run:
    """Work that was accepted and has not settled."""

    queued_at: float
    # When a supervisor last attended to it, which tells the next one how long it lay interrupted.
    seen_at: float
    # It holds one of the `max_running` slots. Until it does, `wait` says why not.
    admitted: bool = False
    wait: Wait | None = None
    # The model has been given something to do, so an interruption needs explaining.
    begun: bool = False
    last: Response | None = None
    provider: ProviderWait = Factory(ProviderWait)
    # Answers that Pi has been given and may not have recorded.
    answered: tuple[Dialog, ...] = ()
    # What the conversation had cost before this run.
    cost_before: float = 0.0
    # Seconds of work up to the moment `counted_to`, for --timeout.
    worked: float = 0.0
    counted_to: Awake = 0.0
    not_before: Awake = 0.0
    restarts: int = 0
    restarts_since_turn: int = 0
    supervisor_crashes: int = 0
    # What is under way outside Pi. Replies wait for it.
    job: Literal["prepare", "check", "review", "shell"] | None = None
    # Git is keeping it waiting: what the row says that it waits for, and whether its slot was freed.
    slow_git: str | None = None
    gave_up_slot: bool = False
    # Its check or set-up is waiting for others in its repository to end, or else for memory.
    awaits_turn: bool = False
    awaits_memory: bool = False
    # The digest of the set-up script that the user is being asked about, and what set-up last printed.
    script_in_question: str | None = None
    set_up_line: str | None = None
    prepared: bool = False
    checked: bool = False
    reviewed: bool = False
    # Someone at Pi's own screen has set the model going during its review, which so comes to nothing.
    has_overtaken_review: bool = False
    # It was begun by `review`, so it has something to check and review even if its model is never asked.
    is_for_review: bool = False
    # What to go back to, if this turns out to be only an extension's dialog.
    before: EarlierOutcome | None = None
    # What the row says while neither a tool nor the model has anything to show.
    status: str | None = None

    @property
    def is_timed(self) -> bool:
        """False while it only waits for others, which does not count towards its --timeout."""
        return not self.awaits_turn and self.job != "review"


@define
class WorkerState:
    """What is known about the session's Pi process."""

    # When it last started, spoke or fell idle.
    heard: Awake
    pid: int | None = None
    ready: bool = False
    busy: bool = False
    compacting: bool = False
    # The model that it has, whether it has been told to change that, and one that it could not change to.
    model: str | None = None
    is_changing_model: bool = False
    unusable_model: str | None = None
    # It has been told to stop once the current step is recorded.
    pausing: bool = False
    retry_until: Awake = 0.0
    # When it was last asked whether it waits for its model, and when it last said so.
    probed: Awake = 0.0
    found_waiting: Awake = 0.0
    # The call id and a short description of each tool that is running.
    tools: tuple[tuple[str, str], ...] = ()
    quiet_minutes: int = 0
    background: Background = NO_BACKGROUND
    # It is an interactive Pi, which a terminal can be attached to.
    hosted: bool = False
    is_fenced: bool = False
    # The user has added a worktree since it started, which its fence does not cover.
    has_gap_in_fence: bool = False
    # It has written its session file.
    wrote: bool = False
    # How many of its tool calls are waiting for other sessions. Meanwhile it holds no slot.
    waits: int = 0
    # For each of those calls that waits for an answer, and not for children, the id of the member asked.
    asking: tuple[str, ...] = ()
    # The names that we have given it, which it reports back as if the user had.
    names: tuple[str, ...] = ()
    # Material for the next summary, whether any of it is new, and when that summary may be asked for.
    recent: tuple[str, ...] = ()
    unsummarized: bool = False
    summary_after: Awake = 0.0


@define
class Terminal:
    # Someone is about to attach, so its first Pi should be an interactive one.
    start_hosted: bool = False
    attached: bool = False
    # Why the last attach ended, unless the person ended it.
    detached_because: str | None = None
    # What was left in Pi's editor.
    editor_text: str = ""


@define
class ShellJob:
    # The last text of the steps before it, for {previous}.
    previous: str = ""
    exit_status: int | None = None
