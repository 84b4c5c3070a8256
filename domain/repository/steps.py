"""The steps of each operation on a repository, as tables, and the pure function that follows them.

The repository's actor stores an operation, takes the step that it names, and gives the outcome to
`advance`, which names the next step. Because a step is on disk before it is taken, a new supervisor simply
takes it again. The few steps that can't be repeated count as failed instead, and the table's path for a
failure tidies up after them.
"""

from collections.abc import Mapping
from enum import Enum, Flag, auto

from attrs import evolve, frozen

from ..errors import Code
from ..failure import Failure
from .operations import Batch, Discarding, Making, Merging, Operation, Publishing, Purging, Spare
from .operations import OperationStep as Step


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
    # The step that follows each outcome. None ends the operation.
    then: Mapping[StepOutcome, Step | None]
    # Stopping the session ends this step, which then counts as failed.
    stoppable: bool = False
    # A new supervisor may take it again.
    repeatable: bool = True


DONE, FAILED, SKIP = StepOutcome.DONE, StepOutcome.FAILED, StepOutcome.SKIP
TARGET_MOVED = StepOutcome.TARGET_MOVED
_NOTHING, _OWN = Needs.NOTHING, Needs.WORKTREE
_AND_TARGET, _AND_LIST = _OWN | Needs.TARGET, _OWN | Needs.WORKTREE_LIST

# A step that follows its own failure is tried until it works: the operation can neither go on nor go back.
_MAKING = {
    Step.EXAMINE: Rule(
        _OWN,
        {DONE: Step.REGISTER, StepOutcome.SPARE_FOUND: Step.TAKE_OVER, SKIP: Step.RECORD_READY, FAILED: None},
        stoppable=True,
        repeatable=False,
    ),
    # It does the work of SET_UP too. If it skips, the spare was of no use and has been set aside.
    Step.TAKE_OVER: Rule(
        _OWN,
        {DONE: Step.RECORD_READY, SKIP: Step.REGISTER, FAILED: Step.SET_ASIDE},
        stoppable=True,
        repeatable=False,
    ),
    Step.REGISTER: Rule(
        _AND_LIST, {DONE: Step.CHECK_OUT, FAILED: Step.SET_ASIDE}, stoppable=True, repeatable=False
    ),
    Step.CHECK_OUT: Rule(_OWN, {DONE: Step.SET_UP, FAILED: Step.SET_ASIDE}, stoppable=True, repeatable=False),
    Step.SET_UP: Rule(
        _OWN, {DONE: Step.RECORD_READY, FAILED: Step.SET_ASIDE}, stoppable=True, repeatable=False
    ),
    Step.RECORD_READY: Rule(_OWN, {DONE: None, FAILED: Step.RECORD_READY}),
    Step.SET_ASIDE: Rule(_OWN, {DONE: Step.UNREGISTER, FAILED: Step.SET_ASIDE}),
    Step.UNREGISTER: Rule(_AND_LIST, {DONE: Step.DELETE, FAILED: Step.DELETE}),
    Step.DELETE: Rule(_NOTHING, {DONE: None, FAILED: None}),
}
# The two steps that skip do so if the task has been started, whose row has the folder from then on.
_SPARE = {
    Step.REGISTER: Rule(
        Needs.WORKTREE_LIST, {DONE: Step.CHECK_OUT, FAILED: Step.ABANDON}, stoppable=True, repeatable=False
    ),
    Step.CHECK_OUT: Rule(
        _NOTHING, {DONE: Step.WAIT_FOR_TASK, FAILED: Step.ABANDON}, stoppable=True, repeatable=False
    ),
    Step.WAIT_FOR_TASK: Rule(
        _NOTHING, {SKIP: None, DONE: Step.ABANDON, FAILED: Step.ABANDON}, stoppable=True, repeatable=False
    ),
    Step.ABANDON: Rule(_NOTHING, {SKIP: None, DONE: Step.UNREGISTER, FAILED: Step.UNREGISTER}),
    Step.UNREGISTER: Rule(Needs.WORKTREE_LIST, {DONE: Step.DELETE, FAILED: Step.DELETE}),
    Step.DELETE: Rule(_NOTHING, {DONE: None, FAILED: None}),
}
_MERGING = {
    Step.COMMIT: Rule(_OWN, {DONE: Step.QUEUE, SKIP: None, FAILED: Step.REPORT}, stoppable=True),
    # No job takes this step. It ends with the batch that settles the merge, as queue.py decides.
    Step.QUEUE: Rule(
        _NOTHING,
        {
            DONE: Step.RECORD_LANDED,
            StepOutcome.REVERTED: Step.GIVE_BACK,
            StepOutcome.TO_RESOLVE: Step.SEND_BACK,
            FAILED: Step.REPORT,
        },
        stoppable=True,
    ),
    Step.SEND_BACK: Rule(_OWN, {DONE: Step.REPORT, FAILED: Step.REPORT}, stoppable=True),
    Step.GIVE_BACK: Rule(_OWN, {DONE: Step.MAKE_AGAIN, FAILED: Step.GIVE_BACK}),
    Step.MAKE_AGAIN: Rule(_NOTHING, {DONE: Step.RUN_HOOK, FAILED: Step.RUN_HOOK}, stoppable=True),
    Step.RECORD_LANDED: Rule(_OWN, {DONE: Step.RUN_HOOK, FAILED: Step.RECORD_LANDED}),
    Step.RUN_HOOK: Rule(
        _AND_TARGET, {DONE: Step.SET_ASIDE, FAILED: Step.SET_ASIDE}, stoppable=True, repeatable=False
    ),
    Step.SET_ASIDE: Rule(_OWN, {DONE: Step.UNREGISTER, SKIP: Step.REPORT, FAILED: Step.REPORT}),
    Step.UNREGISTER: Rule(_AND_LIST, {DONE: Step.DELETE, FAILED: Step.DELETE}),
    Step.DELETE: Rule(_NOTHING, {DONE: Step.REPORT, FAILED: Step.REPORT}),
    Step.REPORT: Rule(_NOTHING, {DONE: None, FAILED: Step.REPORT}),
}
# Unless a batch lands a merge or turns it back, the merge is still queued afterwards, for the next batch.
_BATCH = {
    Step.SELECT: Rule(
        _NOTHING,
        {
            DONE: Step.STAGE,
            SKIP: None,
            StepOutcome.NOWHERE_TO_CHECK: Step.REGISTER,
            TARGET_MOVED: None,
            FAILED: None,
        },
        stoppable=True,
    ),
    Step.REGISTER: Rule(Needs.WORKTREE_LIST, {DONE: Step.SELECT, FAILED: None}),
    Step.STAGE: Rule(
        _AND_TARGET,
        {
            DONE: Step.SWAP,
            SKIP: None,
            StepOutcome.WRITER_AT_WORK: Step.WAIT_FOR_WRITER,
            TARGET_MOVED: None,
            FAILED: Step.ROLL_BACK,
        },
        stoppable=True,
    ),
    Step.WAIT_FOR_WRITER: Rule(_NOTHING, {DONE: Step.STAGE, FAILED: None}, stoppable=True),
    Step.SWAP: Rule(_AND_TARGET, {DONE: None, TARGET_MOVED: None, FAILED: Step.ROLL_BACK}, stoppable=True),
    Step.ROLL_BACK: Rule(_AND_TARGET, {DONE: None, FAILED: Step.ROLL_BACK}),
}
# It looks first, so that a refusal changes nothing, and again as it removes: the session may have written
# until it was stopped.
_PURGING = {
    Step.INSPECT: Rule(_OWN, {DONE: Step.STOP, SKIP: None, FAILED: None}),
    Step.STOP: Rule(_NOTHING, {DONE: Step.SET_ASIDE, SKIP: None, FAILED: None}),
    Step.SET_ASIDE: Rule(_OWN, {DONE: Step.UNREGISTER, SKIP: Step.DELETE, FAILED: Step.REPORT}),
    Step.UNREGISTER: Rule(_AND_LIST, {DONE: Step.DELETE, FAILED: Step.REPORT}),
    Step.DELETE: Rule(_OWN, {DONE: Step.FORGET_ROW, FAILED: Step.REPORT}),
    Step.FORGET_ROW: Rule(_OWN, {DONE: Step.FORGET_FILES, FAILED: Step.REPORT}),
    Step.FORGET_FILES: Rule(_NOTHING, {DONE: None, FAILED: None}),
    Step.REPORT: Rule(_NOTHING, {DONE: None, FAILED: None}),
}
# A second commit finds nothing pending, and a second push nothing to send, so both can be repeated.
_PUBLISHING = {
    Step.COMMIT: Rule(_OWN, {DONE: Step.PUSH, SKIP: Step.REPORT, FAILED: Step.REPORT}, stoppable=True),
    Step.PUSH: Rule(_OWN, {DONE: Step.REPORT, FAILED: Step.REPORT}, stoppable=True),
    Step.REPORT: Rule(_OWN, {DONE: None, FAILED: None}),
}
# No file changes until the plan is stored, and from then on a stop does not leave the files half written.
_DISCARDING = {
    Step.EXAMINE: Rule(_OWN, {DONE: Step.REWRITE, SKIP: None, FAILED: None}, stoppable=True),
    Step.REWRITE: Rule(_OWN, {DONE: Step.REPORT, FAILED: Step.REPORT}),
    Step.REPORT: Rule(_OWN, {DONE: None, FAILED: None}),
}
TABLES: Mapping[type, Mapping[Step, Rule]] = {
    Making: _MAKING,
    Spare: _SPARE,
    Merging: _MERGING,
    Batch: _BATCH,
    Purging: _PURGING,
    Publishing: _PUBLISHING,
    Discarding: _DISCARDING,
}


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


def rule_of(operation: Operation) -> Rule:
    return TABLES[type(operation)][operation.step]


def advance(ended: StepEnded) -> Advanced:
    """Returns the operation at its next step."""
    operation, outcome, failure = ended.operation, ended.outcome, ended.failure
    if outcome is TARGET_MOVED and isinstance(operation, Batch):
        operation = evolve(operation, target_moved=True)
    following = rule_of(operation).then[outcome]
    if following is operation.step:
        return Advanced(operation, is_stuck=True)
    if failure:
        operation = _with_failure(operation, failure)
    if following is Step.RUN_HOOK and isinstance(operation, Merging) and not operation.hook_checkout:
        following = Step.SET_ASIDE
    if following is None:
        return Advanced(operation, is_over=True)
    return Advanced(evolve(operation, step=following))


def cut_short(operation: Operation, cause: str) -> StepEnded:
    """Returns the ending of a step that was not allowed to finish. `cause` is a clause that says why."""
    return StepEnded(operation, FAILED, interruption(operation, cause))


def interruption(operation: Operation, cause: str) -> Failure:
    if isinstance(operation, Publishing | Discarding):
        verb = operation.verb
        text = f"The {verb} was cut short, as {cause}. It may not have taken effect: {verb} again."
    elif not isinstance(operation, Merging | Batch) or operation.step is Step.MAKE_AGAIN:
        text = f"Its worktree was not made, as {cause}. Resume it to try again."
    elif operation.step is Step.RUN_HOOK:
        text = f"The post-merge hook may not have finished, as {cause}."
    elif isinstance(operation, Merging) and operation.reverts:
        text = f"Nothing was reverted, as {cause}. Unmerge again when you are ready."
    else:
        remedy = "Merge again when you are ready."
        details = {"cause": f"{cause[0].upper()}{cause[1:]}. {remedy}"}
        return Failure(f"Nothing was merged, as {cause}. {remedy}", Code.INTERRUPTED, details)
    return Failure(text, Code.INTERRUPTED)


def resumed(operation: Operation) -> Advanced:
    """Returns an operation as a new supervisor goes on with it, not knowing how far its step had come."""
    if rule_of(operation).repeatable:
        return Advanced(operation)
    return advance(cut_short(operation, "the supervisor was interrupted"))


def _with_failure(operation: Operation, failure: Failure) -> Operation:
    if isinstance(operation, Merging) and operation.link:
        # The work is on the target, so the merge has succeeded whatever else goes wrong.
        return evolve(operation, remarks=(*operation.remarks, failure.text))
    if isinstance(operation, Batch):
        operation = evolve(operation, failed_at=operation.failed_at or operation.step)
    return evolve(operation, failure=operation.failure or failure)
