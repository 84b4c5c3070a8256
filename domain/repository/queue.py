"""The landing queue: which merges are checked together, and what becomes of them afterwards.

There is a queue for each target branch. It is no record of its own: it is the repository's merges that have
not been settled yet, oldest first. Each commits its work and then waits. A *batch* takes all that wait, and
ends as soon as it has landed some or turned some back. The rest are still waiting then, and the next batch
takes them together with any that have come since. So a kill, a stop and a commit of the user's all have the
same remedy, which is another batch.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

from attrs import evolve, frozen

from ..errors import Code
from ..failure import Failure
from ..session.parts.landing import Landing, QueuePlace
from ..worktree import CheckResult, Target
from .merging import Batch, Merging
from .operations import Advanced, Operation, OperationStep, StepEnded, StepOutcome, advance

# A merge begins again this often because the target has moved, before it gives up.
MOST_RESTARTS = 10
# At these steps a merge can still be taken out of the queue.
UNSETTLED = (OperationStep.COMMIT, OperationStep.QUEUE)
# Until these are over, a merge's row does not have the outcome.
_UNTOLD = (*UNSETTLED, OperationStep.SEND_BACK, OperationStep.RECORD_LANDED, OperationStep.GIVE_BACK)


@frozen
class Activity:
    """What a batch is busy with, for the rows of its members."""

    text: str
    # The end of the output so far, if it is running a check.
    output: str | None = None


def is_held_back(operation: Operation, operations: Sequence[Operation]) -> bool:
    """True for a merge that must not begin until an earlier one is over, which changes its work or target."""
    if not (isinstance(operation, Merging) and operation.step is OperationStep.COMMIT):
        return False
    own = operation.worktree
    for earlier in takewhile(lambda each: each.id != operation.id, operations):
        if isinstance(earlier, Merging):
            theirs = earlier.worktree
            if Target(own.branch) in (Target(theirs.branch), theirs.target) or own.target == Target(
                theirs.branch
            ):
                return True
    return False


def is_in_a_batch(operation: Operation, operations: Sequence[Operation]) -> bool:
    return any(isinstance(each, Batch) and operation.id in each.members for each in operations)


def new_batches(operations: Sequence[Operation], new_id: Callable[[], str]) -> list[Batch]:
    """Returns a batch for each target that has none, and has merges that are ready for one."""
    busy = {each.worktree.target for each in operations if isinstance(each, Batch)}
    batches = []
    for target, merges in _queues(operations).items():
        if target not in busy and (ready := _ready(merges, operations)):
            first, members = ready[0], tuple(each.id for each in ready)
            batches.append(
                Batch(id=new_id(), session=first.session, worktree=first.worktree, members=members)
            )
    return batches


def _ready(merges: Sequence[Merging], operations: Sequence[Operation]) -> list[Merging]:
    # Those that were asked for together wait for each other's commit hooks, and for nobody else's.
    committing = {
        each.call
        for each in merges
        if each.step is OperationStep.COMMIT and not is_held_back(each, operations)
    }
    waiting = [each for each in merges if each.step is OperationStep.QUEUE and each.call not in committing]
    if waiting and waiting[0].goes_alone:
        return waiting[:1]
    # Forced work would fail the others' checks, so it goes in a batch of its own.
    return list(takewhile(lambda each: each.request.force == waiting[0].request.force, waiting))


def with_stops_passed_on(batch: Batch, merges: Mapping[str, Operation]) -> Batch:
    """Returns the batch, stopped if one of its members has been: the others need a batch without that one."""
    causes = (merges[member].stopped_because for member in batch.members)
    cause = next(filter(None, causes), None)
    return evolve(batch, stopped_because=cause) if cause and not batch.stopped_because else batch


def settle(batch: Batch, merges: Sequence[Merging]) -> list[Advanced]:
    """Returns what becomes of the members of a batch that is over. Any that is left out goes on waiting."""
    if batch.landed:
        return _landed(batch, merges) + _turned_back(batch, merges)
    if batch.stopped_because:
        return []
    if batch.target_moved:
        return [_restarted(merge) for merge in merges]
    if batch.failure:
        # A work that was rejected for failing on top of these is tried again without them.
        rejected = {each.merge for each in batch.turned_back}
        affected = [merge for merge in merges if merge.id not in rejected]
        if len(affected) > 1 and _may_be_one_members_fault(batch.failure, batch.failed_at):
            return [Advanced(evolve(merge, goes_alone=True)) for merge in affected]
        return [_failed(merge, batch.failure) for merge in affected]
    return _turned_back(batch, merges)


def _may_be_one_members_fault(failure: Failure, step: OperationStep | None) -> bool:
    """True if git failed at a step that writes the members' files, for example in a filter."""
    return failure.code is Code.GIT_FAILED and step in (OperationStep.SELECT, OperationStep.STAGE)


def _landed(batch: Batch, merges: Sequence[Merging]) -> list[Advanced]:
    by_id = {merge.id: merge for merge in merges}
    has_moved = batch.links[0].before != batch.links[-1].after
    settled = []
    for link in batch.links:
        hook_checkout = batch.checkout if has_moved and link == batch.links[-1] else None
        merge = evolve(
            by_id[link.merge],
            link=link,
            landed_with=batch.links[-1].after,
            passed=batch.passed,
            hook_checkout=hook_checkout,
        )
        settled.append(advance(StepEnded(merge, StepOutcome.REVERTED if merge.reverts else StepOutcome.DONE)))
    return settled


def _turned_back(batch: Batch, merges: Sequence[Merging]) -> list[Advanced]:
    by_id = {merge.id: merge for merge in merges}
    settled = []
    for each in batch.turned_back:
        merge = evolve(by_id[each.merge], is_resolvable=each.is_resolvable)
        outcome = (
            StepOutcome.TO_RESOLVE if each.is_resolvable and merge.request.resolve else StepOutcome.FAILED
        )
        settled.append(advance(StepEnded(merge, outcome, each.failure)))
    return settled


def _restarted(merge: Merging) -> Advanced:
    if merge.restarts < MOST_RESTARTS:
        return Advanced(evolve(merge, restarts=merge.restarts + 1))
    return _failed(
        merge, Failure(f"Nothing was merged: {merge.worktree.target} keeps changing. Merge again.")
    )


def _failed(merge: Merging, failure: Failure) -> Advanced:
    return advance(StepEnded(merge, StepOutcome.FAILED, failure))


def places(operations: Sequence[Operation], activities: Mapping[str, Activity]) -> dict[str, QueuePlace]:
    """Returns what each queued session's row shows. `activities` goes by the id of the batch."""
    activity_of = {
        member: activities[batch.id]
        for batch in operations
        if isinstance(batch, Batch) and batch.id in activities
        for member in batch.members
    }
    found = {}
    for merges in _queues(operations).values():
        untold = (
            each
            for each in merges
            if each.step in _UNTOLD or (each.step is OperationStep.REPORT and not each.link)
        )
        for position, merge in enumerate(untold, 1):
            found[merge.session] = _place(merge, position, activity_of.get(merge.id))
    return found


def _place(merge: Merging, position: int, activity: Activity | None) -> QueuePlace:
    if activity and activity.output is not None:
        return QueuePlace(
            Landing("checking", None, activity.text, position), CheckResult("running", activity.output)
        )
    aim = "be reverted" if merge.reverts else "land"
    cause = activity.text if activity else f"Queued to {aim} on {merge.worktree.target}"
    reason = cause if activity else f"{cause}, in place {position}"
    return QueuePlace(Landing("queued", None, reason, position, cause=cause))


def _queues(operations: Sequence[Operation]) -> dict[Target, list[Merging]]:
    queues: dict[Target, list[Merging]] = {}
    for operation in operations:
        if isinstance(operation, Merging):
            queues.setdefault(operation.worktree.target, []).append(operation)
    return queues
