"""What all operations on a repository have in common: a stored record, and a table of steps that it follows.

An operation names the step that it is about to take, and carries all that earlier steps found out. The
repository's actor stores it, takes that step, and gives the outcome to `advance`, which names the next.
Because a step is on disk before it is taken, a new supervisor simply takes it again. The few steps that can't
be repeated count as failed instead, and the table's path for a failure tidies up after them.

Each kind is a module here. The module of the same name in actors/repository/ takes its steps.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, Flag, StrEnum, auto
from typing import ClassVar, Self

from attrs import evolve, fields, frozen

from ..errors import Code
from ..failure import Failure
from ..worktree import Worktree


class OperationStep(StrEnum):
    """The `RULES` of each operation say in which order it takes some of these."""

    # Making a worktree.
    EXAMINE = "examine"
    TAKE_OVER = "take over"
    REGISTER = "register"
    CHECK_OUT = "check out"
    SET_UP = "set up"
    RECORD_READY = "record ready"
    # Keeping a spare one.
    WAIT_FOR_TASK = "wait for task"
    ABANDON = "abandon"
    # Merging one, or reverting that.
    COMMIT = "commit"
    QUEUE = "queue"
    SEND_BACK = "send back"
    RECORD_LANDED = "record landed"
    GIVE_BACK = "give back"
    MAKE_AGAIN = "make again"
    RUN_HOOK = "run hook"
    # Landing a batch of the merges that are queued.
    SELECT = "select"
    WAIT_FOR_WRITER = "wait for writer"
    STAGE = "stage"
    SWAP = "swap"
    ROLL_BACK = "roll back"
    # Pushing its branch, after COMMIT.
    PUSH = "push"
    # Before and after that, for a pull request.
    FETCH = "fetch"
    PROPOSE = "propose"
    # Discarding some of its work, after EXAMINE.
    REWRITE = "rewrite"
    # Purging a row.
    INSPECT = "inspect"
    STOP = "stop"
    FORGET_ROW = "forget row"
    FORGET_FILES = "forget files"
    # Removing a worktree, which a making, a merge or a purge may end in.
    SET_ASIDE = "set aside"
    UNREGISTER = "unregister"
    DELETE = "delete"
    # Putting on the row how it ended, or why a purge failed, as whoever asked may have gone.
    REPORT = "report"


class StepOutcome(Enum):
    DONE = auto()
    FAILED = auto()
    # The step found that the usual next ones are not needed, or must not be taken.
    SKIP = auto()
    TARGET_MOVED = auto()
    # A spare worktree stands where the session's belongs, and may save registering and checking out.
    SPARE_FOUND = auto()
    # There is no worktree yet to run a check in.
    NOWHERE_TO_CHECK = auto()
    # A session is at work in the checkout that is to be updated.
    WRITER_AT_WORK = auto()
    # A batch is over, and has reverted the merge's work, or turned it back for its session to put right.
    REVERTED = auto()
    TO_RESOLVE = auto()


DONE, FAILED, SKIP = StepOutcome.DONE, StepOutcome.FAILED, StepOutcome.SKIP
TARGET_MOVED = StepOutcome.TARGET_MOVED


class Needs(Flag):
    """What a step must have to itself."""

    NOTHING = 0
    # The session's worktree with its branch, or the row itself if it has none. For a batch, each of its own.
    WORKTREE = auto()
    # The branch that it is merged into, and the checkout of that.
    TARGET = auto()
    # Git's list of worktrees. A command that reads it fails on an entry that another is still writing.
    WORKTREE_LIST = auto()


@frozen
class Rule:
    needs: Needs
    # The step that follows each outcome. None ends the operation. A step that follows its own failure is
    # tried until it works: the operation can neither go on nor go back.
    then: Mapping[StepOutcome, OperationStep | None]
    # Stopping the session ends this step, which then counts as failed.
    stoppable: bool = False
    # A new supervisor may take it again.
    repeatable: bool = True


# Each kind of operation, by the `kind` that it is stored with.
KINDS: dict[str, type["Operation"]] = {}


@frozen(kw_only=True)
class Operation:
    """A subclass has a `kind`, its `RULES`, the fields that its steps fill in, and words for its faults."""

    RULES: ClassVar[Mapping[OperationStep, Rule]]

    kind: str
    id: str
    session: str
    step: OperationStep
    # The session's worktree, as the latest step found or left it.
    worktree: Worktree | None
    # The things that no other operation may use meanwhile. turns.py hands them out.
    holding: tuple[str, ...] = ()
    # Once this has a clause that says why, it takes no further step that can be left out.
    stopped_because: str | None = None
    # Why it is not going to succeed. The steps that remain only tidy up.
    failure: Failure | None = None
    # Sentences for the row, about what did not go the usual way.
    remarks: tuple[str, ...] = ()
    # When the worktree is removed, its branch goes too, provided that it is still at this commit.
    branch_tip: str | None = None
    # It has once found no worktree to run a check in, and had that made.
    has_registered: bool = False

    @property
    def refusal(self) -> Failure | None:
        """What whoever asked for it is told, once it is over, if not that it has succeeded."""
        return self.failure

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        KINDS[fields(cls).kind.default] = cls

    @property
    def rule(self) -> Rule:
        return self.RULES[self.step]

    @property
    def may_need_landing_worktree(self) -> bool:
        return OperationStep.SELECT in self.RULES

    @property
    def worktrees(self) -> tuple[Worktree, ...]:
        """The sessions' worktrees that it is about."""
        return (self.worktree,) if self.worktree else ()

    @property
    def verb(self) -> str | None:
        """What a run that waits for its worktree calls it. With None, it keeps no run from starting."""
        return None

    def require_room(self, others: Sequence["Operation"]) -> None:
        """Refuses if it can't be accepted beside the repository's other operations."""

    def explain(self, cause: str) -> str:
        """Puts the complaint of git or the system into a sentence that says how things stand."""
        return cause

    def interruption(self, cause: str) -> Failure:
        """Returns the failure of a step that was not allowed to finish. `cause` is a clause that says why."""
        text = f"The {self.verb} was cut short, as {cause}. It may not have taken effect: {self.verb} again."
        return Failure(text, Code.INTERRUPTED)

    def with_failure(self, failure: Failure) -> Self:
        return evolve(self, failure=self.failure or failure)

    def noting(self, outcome: StepOutcome) -> Self:
        """Returns it with whatever later steps must know of how this one ended."""
        return self

    def sequel(self) -> "Operation | None":
        """Returns what is left to do once it is over, which its askers need not wait for."""
        return None

    def instead_of(self, following: OperationStep | None) -> OperationStep | None:
        """Returns the next step, which is the one that its rules name unless that has nothing to do."""
        return following


@frozen
class StepEnded:
    """How a step went. `operation` is still at that step, and has what the step found out."""

    operation: Operation
    outcome: StepOutcome = StepOutcome.DONE
    failure: Failure | None = None


@frozen
class Advanced:
    operation: Operation
    is_over: bool = False
    # The step failed and is to be taken again, after a pause.
    is_stuck: bool = False


def advance(ended: StepEnded) -> Advanced:
    """Returns the operation at its next step."""
    operation, outcome, failure = ended.operation, ended.outcome, ended.failure
    operation = operation.noting(outcome)
    if outcome is StepOutcome.NOWHERE_TO_CHECK:
        operation = evolve(operation, has_registered=True)
    following = operation.rule.then[outcome]
    if following is operation.step:
        return Advanced(operation, is_stuck=True)
    if failure:
        operation = operation.with_failure(failure)
    following = operation.instead_of(following)
    if following is None:
        return Advanced(operation, is_over=True)
    return Advanced(evolve(operation, step=following))


def cut_short(operation: Operation, cause: str) -> StepEnded:
    """Returns the ending of a step that was not allowed to finish. `cause` is a clause that says why."""
    return StepEnded(operation, FAILED, operation.interruption(cause))


def resumed(operation: Operation) -> Advanced:
    """Returns an operation as a new supervisor goes on with it, not knowing how far its step had come."""
    if operation.rule.repeatable:
        return Advanced(operation)
    return advance(cut_short(operation, "the supervisor was interrupted"))
