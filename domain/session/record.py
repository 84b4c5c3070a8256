"""A session as the supervisor knows it. The store holds snapshots of exactly this.

The record itself has only what every row has. The rest is in parts, one for each concern, and a new
feature adds a part of its own.
"""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any, Literal, Self, TypeVar, cast

from attrs import Factory, define, fields

from ..pi_tools import READ_ONLY_TOOLS
from ..task import Launch
from ..text import one_line
from ..worktree import Target, Worktree
from .parts.budget import Budget
from .parts.conversation import Conversation, Dialog, Reply
from .parts.extensions import NO_BACKGROUND, Background, Notice
from .parts.family import Family, Membership
from .parts.fence import Fence, Sandbox
from .parts.history import History
from .parts.journey import Journey
from .parts.landing import Comparison
from .parts.models import ModelChoice
from .parts.plan import Plan
from .parts.publication import Publication
from .parts.repairs import Repairs
from .parts.review import Review
from .parts.run import Outcome, Run, ShellJob, Terminal, WorkerState
from .parts.summary import Summary
from .parts.work import Work
from .state import State

# The fields that a transition may change in place, and that a draft must therefore copy.
_MUTABLE = (
    "conversation", "work", "outcome", "family", "membership", "summary", "terminal", "shell_job",
    "run", "worker",
)  # fmt: skip

_Part = TypeVar("_Part")


def _copy(part: _Part) -> _Part:
    """Returns a shallow copy. Every event makes a dozen, and `evolve` takes several times as long."""
    kind: Any = type(part)
    return part if part is None else cast(_Part, kind(*_reader_of(kind)(part)))


@cache
def _reader_of(kind: type[Any]) -> Callable[[object], tuple[object, ...]]:
    """Returns a function that reads all the fields of a class, in the order of its constructor's."""
    names = [field.name for field in fields(kind)]
    return attrgetter(*names) if len(names) > 1 else lambda part: (getattr(part, names[0]),)


@define
class Session:
    id: str
    name: str
    created_at: float
    updated_at: float
    conversation: Conversation
    work: Work
    launch: Launch = Factory(Launch)
    # None unless it is confined.
    sandbox: Sandbox | None = None
    fence: Fence = Factory(Fence)

    tags: tuple[str, ...] = ()
    # The ticket numbers and links in its first prompt, by which a filter finds it.
    refs: tuple[str, ...] = ()
    # If its task went to several models at once, all those sessions in order, with itself among them.
    attempts: tuple[str, ...] = ()
    attempt_label: str = ""
    # The digest of the key that it was started with, by `run --once`.
    once: str | None = None
    pinned: bool = False
    unread: bool = False
    archived: bool = False
    # Standing remarks on the row, each under the value of its `Topic`.
    notes: dict[str, str] = Factory(dict)
    # The latest errors and messages of its extensions, oldest first.
    notices: tuple[Notice, ...] = ()

    state: State = State.QUEUED
    run: Run | None = None
    worker: WorkerState | None = None
    # Its Pi, or all its processes, are being ended. Stored, so that the next supervisor finishes the job.
    ending: Literal["pi", "all"] | None = None

    outcome: Outcome = Factory(Outcome)
    models: ModelChoice = Factory(ModelChoice)
    budget: Budget = Factory(Budget)
    comparison: Comparison = Factory(Comparison)
    history: History = Factory(History)
    review: Review = Factory(Review)
    publication: Publication = Factory(Publication)
    repairs: Repairs = Factory(Repairs)
    journey: Journey = Factory(Journey)
    # None unless the row is a plan. Its own conversation is then the planner's.
    plan: Plan | None = None
    family: Family = Factory(Family)
    membership: Membership = Factory(Membership)
    summary: Summary = Factory(Summary)
    terminal: Terminal = Factory(Terminal)
    shell_job: ShellJob = Factory(ShellJob)

    def draft(self) -> Self:
        """Returns a copy that can be changed without touching this one."""
        draft = _copy(self)
        for name in _MUTABLE:
            setattr(draft, name, _copy(getattr(self, name)))
        draft.conversation.flight = _copy(self.conversation.flight)
        draft.notes = dict(self.notes)
        return draft

    @property
    def open_dialog(self) -> Dialog | None:
        """The first question that is still unanswered."""
        return next((dialog for dialog in self.conversation.dialogs if dialog.answer is None), None)

    @property
    def undelivered(self) -> list[Reply]:
        """The replies that Pi has not recorded yet, without the board's own notes."""
        return [reply for reply in self.conversation.outbox if not reply.note]

    # With `state` and `archived`, these are what why_not.py asks of a session or of its row.

    @property
    def mid_run(self) -> bool:
        """True while it has a run, or is a plan whose tasks are going on."""
        return self.run is not None or self.state is State.WORKING

    @property
    def is_started_plan(self) -> bool:
        return self.plan is not None and not self.plan.is_draft

    @property
    def is_spent_plan(self) -> bool:
        """True for a plan that has used up the one budget of its whole life."""
        budget = self.launch.budget if self.is_started_plan else None
        return budget is not None and self.budget.committed >= budget

    @property
    def command(self) -> str | None:
        return self.launch.shell

    @property
    def pending(self) -> int:
        return len(self.conversation.outbox)

    @property
    def worktree(self) -> Worktree | None:
        return self.work.worktree

    @property
    def revertible(self) -> bool:
        return self.work.merge.landed is not None

    @property
    def has_run(self) -> bool:
        """False while it waits for its first turn, and for a step that was stopped before that came."""
        is_first_in_queue = self.state is State.QUEUED and not self.family.endings
        return not (self.family.deferred or (is_first_in_queue and self.run and not self.run.begun))

    @property
    def reviews(self) -> str | None:
        """The id of the session whose work it was started to review."""
        return self.family.lineage.parent if self.review.assignment and self.family.lineage else None

    @property
    def is_delegated(self) -> bool:
        """True for a child that a model started. The board starts the others: tasks and reviewers."""
        return bool(self.family.lineage and self.family.lineage.delegation_id)

    @property
    def lands_by_itself(self) -> bool:
        """True for a plan's task, until the plan is merged and the user's branch becomes its target."""
        task, worktree = self.family.task, self.work.worktree
        return bool(task and worktree and worktree.target == Target(task.branch))

    @property
    def ci_failure(self) -> str | None:
        """Says which checks of its pull request have failed, if nothing has been done about that."""
        failures, comparison = self.publication.unsent_failures, self.comparison
        if not (failures and self.state is State.IDLE and self.work.has_ready_worktree):
            return None
        is_as_pushed = (
            comparison.is_pushed and comparison.basis and comparison.basis.edits == comparison.edits
        )
        return f"CI failed: {one_line(', '.join(each.name for each in failures))}" if is_as_pushed else None

    @property
    def rivals(self) -> tuple[str, ...]:
        return tuple(each for each in self.attempts if each != self.id)

    @property
    def ending_token(self) -> str:
        """The token by which its parent remembers having had the result of its latest run."""
        return f"{self.id}:{self.family.endings}"

    @property
    def run_number(self) -> int:
        """The number of the run under way, or else of the last."""
        return self.family.endings + bool(self.run)

    @property
    def background(self) -> Background:
        return self.worker.background if self.worker else NO_BACKGROUND

    @property
    def has_background_work(self) -> bool:
        """True if ending its Pi would destroy an extension's agent, server or wake-up."""
        return self.background != NO_BACKGROUND

    @property
    def has_unused_pi(self) -> bool:
        """True if it has a Pi that no run, person or extension has a use for, and that may be ended."""
        is_in_use = self.run or self.terminal.attached or self.has_background_work
        return self.worker is not None and not is_in_use

    @property
    def active(self) -> bool:
        """True while it needs an actor."""
        examined = self.work.unmeasured or self.work.measuring or self.work.check_asked
        examined = examined or self.history.unrecorded is not None
        return bool(self.run or self.worker or self.ending or examined or self.terminal.attached)

    @property
    def is_quiet(self) -> bool:
        """True if no process and no job is at work for it, although it may have a run that is to go on."""
        has_job = (self.run and self.run.job) or self.work.measuring or self.history.is_recording
        return not (has_job or self.worker or self.ending or self.work.check_asked or self.terminal.attached)

    @property
    def check_command(self) -> str | None:
        """Its own check, or else the repository's that it was last given."""
        return self.launch.check or self.work.repository_check

    @property
    def open(self) -> bool:
        """True if it is neither done nor deleted."""
        return self.state is not State.COMPLETED and not self.archived

    @property
    def writer(self) -> bool:
        """True if its model has a tool that can change files."""
        # A command is meant for the files as they are, so it is never moved aside as a writer is.
        if self.launch.shell or self.launch.read_only:
            return False
        return self.launch.tools is None or not set(self.launch.tools) <= {*READ_ONLY_TOOLS, "board_ask"}

    @property
    def only_reads(self) -> bool:
        """True for a *reader*. Any changes where it works are another's, so it has nothing to land."""
        # A planner can only read, but the worktree of its row collects the work of the tasks.
        return not (self.writer or self.launch.shell or self.plan)

    @property
    def has_recorded_files(self) -> bool:
        """True if its history has the files of each run. A reader that works in place changes none."""
        return bool(self.work.worktree or (self.work.checkout and (self.writer or self.launch.shell)))

    @property
    def is_behind_fence(self) -> bool:
        """True if the processes that it starts from now on are fenced, and not confined instead."""
        applies = self.work.is_in_worktree or self.fence.imposed is not None
        return bool(self.fence.is_on) and applies and self.sandbox is None

    @property
    def is_kept_out(self) -> bool:
        """True if its processes can't write to the user's checkout, by a fence or by confinement."""
        if self.sandbox:
            return True
        return self.worker.is_fenced if self.worker and self.worker.pid else self.is_behind_fence

    def may_change(self, checkout: str) -> bool:
        """False for a checkout in which it could not write, so that a writer needs a worktree instead."""
        imposed = self.fence.imposed
        return self.sandbox is None and not (imposed and checkout in imposed.checkouts)

    @property
    def keeps_checkout(self) -> bool:
        """True if further writers go elsewhere for as long as it is open."""
        return self.writer or self.family.inherited_hold

    @property
    def holds_checkout(self) -> bool:
        return self.keeps_checkout and self.open

    @property
    def holds_slot(self) -> bool:
        """True while it counts towards `max_running`, which it does not while it only waits for others."""
        waits_for_children = self.worker and self.worker.waits
        waits_for_git = self.run and self.run.gave_up_slot and not (self.worker and self.worker.busy)
        is_at_work = self.run is not None and self.state is State.WORKING
        return is_at_work and not (waits_for_children or waits_for_git)

    @property
    def is_writing(self) -> bool:
        """True for a writer that is mid-run in a checkout, even if it is waiting just now."""
        run = self.run
        under_way = self.ending or (run and (run.admitted or run.begun or self.conversation.dialogs))
        return bool(self.writer and self.work.checkout and under_way)
