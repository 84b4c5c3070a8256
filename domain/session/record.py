"""A session as the supervisor knows it. The store holds snapshots of exactly this.

Fields typed `Awake` are readings of a clock that stands still while the machine sleeps.
They mean nothing to another supervisor; every other time is seconds since the epoch.
"""

from copy import copy
from enum import StrEnum
from typing import Literal, Self

from attrs import Factory, astuple, define, frozen

from ..pi_tools import READ_ONLY_TOOLS
from ..worktree import Changes, Check, Checkout, Seed, Worktree

Awake = float
# The id of our own question about a repository's set-up script.
SETUP_DIALOG = "setup"


class State(StrEnum):
    NEEDS_INPUT = "needs_input"
    WORKING = "working"
    QUEUED = "queued"
    IDLE = "idle"
    FAILED = "failed"
    STOPPED = "stopped"
    COMPLETED = "completed"

    @property
    def settled(self) -> bool:
        return self not in (State.QUEUED, State.WORKING)


@frozen
class Usage:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float = 0.0
    turns: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@frozen
class Launch:
    """What the dispatcher chose."""

    model: str | None = None
    thinking: str | None = None
    tools: tuple[str, ...] | None = None
    read_only: bool = False
    timeout: float | None = None
    budget: float | None = None
    check: str | None = None
    stall: float | None = None
    # A command to run instead of a model.
    shell: str | None = None
    agent: str | None = None
    instructions: str | None = None
    system_prompt: str | None = None
    delegate: bool = False
    intercom: bool = False
    team: bool = False


@frozen
class Lineage:
    # A row's id, or for the user's own Pi one that begins with "pi-".
    parent: str
    batch: str | None = None
    # How many of the batch may run at once.
    concurrency: int = 1
    depth: int = 1


@frozen
class Deferred:
    """What a step of a chain needs to find its place, once its turn comes."""

    checkout: Checkout | None
    isolate: bool | None
    inherit: bool
    seed: Seed | None = None


@frozen
class Reply:
    """A prompt or reply in the outbox."""

    id: str
    text: str
    follow_up: bool = False
    # Our own word to the model about an interruption; not counted as the user's.
    note: bool = False


@define
class Flight:
    """The one reply that Pi has been given and has not yet recorded."""

    reply_id: str
    # It is the user message that follows `ahead` others after this byte of the session file.
    offset: int
    ahead: int = 0
    seen: int = 0
    disposition: Literal["started", "queued"] | None = None


# "attach" is another extension's dialog in a hosted Pi, which can only be answered there.
DialogKind = Literal["ask", "select", "confirm", "input", "editor", "attach"]


@frozen
class Dialog:
    id: str
    kind: DialogKind
    question: str
    options: tuple[str, ...] = ()
    # Kept here until the session has a slot to go on in.
    answer: str | None = None
    # The Pi that asked is gone, so the answer travels as a reply.
    orphaned: bool = False


@frozen
class Response:
    """One message from the model."""

    text: str
    stop: Literal["done", "tools", "error", "cut_off", "aborted"]
    error: str | None = None
    usage: Usage = Usage()


@frozen
class Outcome:
    state: State
    error: str | None
    question: str | None
    options: tuple[str, ...]


@define
class Run:
    """Work that was accepted and has not settled."""

    queued_at: float
    seen_at: float
    # Holds one of the `max_running` slots.
    admitted: bool = False
    waiting_for: str | None = None
    # The model has been given something to do, so an interruption needs explaining.
    begun: bool = False
    last: Response | None = None
    # Answers that Pi has been given and may not have recorded.
    answered: tuple[Dialog, ...] = ()
    cost_before: float = 0.0
    worked: float = 0.0
    counted_to: Awake = 0.0
    not_before: Awake = 0.0
    restarts: int = 0
    restarts_since_turn: int = 0
    supervisor_crashes: int = 0
    # Under way outside Pi. Replies wait for it.
    job: Literal["prepare", "check", "shell"] | None = None
    prepared: bool = False
    checked: bool = False
    failed_checks: int = 0
    # What to go back to, if this turns out to be only an extension's dialog.
    before: Outcome | None = None
    # What the row says while neither a tool nor the model has anything to show.
    status: str | None = None


@define
class Worker:
    """The session's Pi process."""

    # When it last started, spoke or fell idle.
    heard: Awake
    pid: int | None = None
    ready: bool = False
    busy: bool = False
    compacting: bool = False
    # Told to stop once the current step is recorded.
    pausing: bool = False
    retry_until: Awake = 0.0
    # Call id and a short description, for each tool that is running.
    tools: tuple[tuple[str, str], ...] = ()
    quiet_minutes: int = 0
    hosted: bool = False
    # It has written its session file.
    wrote: bool = False
    # Tool calls that are waiting for children. Meanwhile it holds no slot.
    waits: int = 0
    # The names that we have given it, which it reports back as if the user had.
    names: tuple[str, ...] = ()
    # Material for the next summary.
    recent: tuple[str, ...] = ()
    unsummarized: bool = False
    summary_after: Awake = 0.0


@define
class Session:
    id: str
    name: str
    cwd: str
    project: str
    session_file: str
    created_at: float
    updated_at: float
    launch: Launch = Launch()
    # The user chose the name.
    named: bool = False
    # A title has been asked for.
    titled: bool = False
    # The start of the first prompt.
    brief: str = ""
    name_in_file: str | None = None
    session_id: str | None = None
    model: str | None = None
    tags: tuple[str, ...] = ()
    refs: tuple[str, ...] = ()
    pinned: bool = False
    unread: bool = False
    archived: bool = False

    state: State = State.QUEUED
    last_text: str | None = None
    error: str | None = None
    # A question that the model ended its run with.
    question: str | None = None
    options: tuple[str, ...] = ()
    stopped_because: str | None = None
    # The summary model's line. One that comes back with an older ticket is too late.
    digest: str | None = None
    digest_ticket: int = 0
    helper_usage: Usage = Usage()
    start_hosted: bool = False
    attached: bool = False
    detached_because: str | None = None
    # What was left in a hosted Pi's editor.
    editor_text: str = ""
    # Standing remarks on the row, by topic.
    notes: dict[str, str] = Factory(dict)

    # The root of the git working tree that it runs in, and the commit that its changes are counted from.
    checkout: str | None = None
    base: str | None = None
    worktree: Worktree | None = None
    # The directory whose Pi trust decision applies, if not its own.
    trust_as: str | None = None
    # The user's word on running the project's own files, where Pi has no saved decision.
    approved: bool | None = None
    # It needed a worktree before the repository had a commit.
    waits_for_checkout: bool = False
    changes: Changes | None = None
    unmeasured: bool = False
    measuring: bool = False
    measure_after: Awake = 0.0
    check: Check | None = None
    # The board made the session file, so a purge may remove it.
    owns_file: bool = True

    after: tuple[str, ...] = ()
    deferred: Deferred | None = None
    # The step whose place it took, and whether that one held it.
    succeeds: str | None = None
    inherited_hold: bool = False
    # For a shell job: its predecessors' text, and how it exited.
    previous: str = ""
    exit_status: int | None = None

    lineage: Lineage | None = None
    # Runs that have settled. Each is one piece of news for a parent.
    endings: int = 0
    progress: str | None = None
    batches: dict[str, tuple[str, ...]] = Factory(dict)
    # The tokens of the news that it has had, and of that in a tool result which is not yet recorded.
    told: tuple[str, ...] = ()
    handed: tuple[tuple[str, str], ...] = ()
    # The signature that its card waits for.
    awaiting: str | None = None
    mail_taken: int = 0
    mail_wakes: int = 0

    usage: Usage = Usage()
    # The session file's usage up to a byte. Live events can be missed; the file can't.
    audited: Usage = Usage()
    audited_to: int = 0

    outbox: tuple[Reply, ...] = ()
    # Ids of recent replies and answers, so that a repeated request is ignored.
    accepted: tuple[str, ...] = ()
    flight: Flight | None = None
    dialogs: tuple[Dialog, ...] = ()
    run: Run | None = None
    worker: Worker | None = None
    # Processes are being ended. Stored, so that the next supervisor finishes the job.
    ending: Literal["pi", "all"] | None = None

    def draft(self) -> Self:
        """A copy that can be changed without touching this one."""
        draft = copy(self)
        draft.run, draft.worker, draft.flight = copy(self.run), copy(self.worker), copy(self.flight)
        draft.notes = dict(self.notes)
        return draft

    @property
    def open_dialog(self) -> Dialog | None:
        return next((dialog for dialog in self.dialogs if dialog.answer is None), None)

    @property
    def undelivered(self) -> list[Reply]:
        return [reply for reply in self.outbox if not reply.note]

    @property
    def ending_token(self) -> str:
        """Names its latest ending among the news that its parent has had."""
        return f"{self.id}:{self.endings}"

    @property
    def active(self) -> bool:
        """It needs an actor."""
        return bool(
            self.run or self.worker or self.ending or self.unmeasured or self.measuring or self.attached
        )

    @property
    def open(self) -> bool:
        """Neither done nor deleted."""
        return self.state is not State.COMPLETED and not self.archived

    @property
    def writer(self) -> bool:
        tools = self.launch.tools
        if self.launch.shell:
            # A command is meant for the files as they are, so it is never moved aside.
            return False
        return not self.launch.read_only and (
            tools is None or not set(tools) <= {*READ_ONLY_TOOLS, "board_ask"}
        )

    @property
    def keeps_checkout(self) -> bool:
        """While it is open, further writers go elsewhere."""
        return self.writer or self.inherited_hold

    @property
    def holds_checkout(self) -> bool:
        return self.keeps_checkout and self.open

    @property
    def holds_slot(self) -> bool:
        return self.state is State.WORKING and not (self.worker and self.worker.waits)

    @property
    def is_writing(self) -> bool:
        """Mid-run in a checkout, even if it is waiting just now."""
        run = self.run
        under_way = self.ending or (run and (run.admitted or run.begun or self.dialogs))
        return bool(self.writer and self.checkout and under_way)

    @property
    def live_cwd(self) -> str:
        """Where its work is now: in the source checkout, once its worktree is merged."""
        if self.worktree and self.worktree.status != "ready":
            return self.worktree.source + self.cwd.removeprefix(self.worktree.path)
        return self.cwd
