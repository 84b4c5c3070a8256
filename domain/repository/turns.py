"""Decides which of a repository's operations may take their next step, so that no two get in the way.

An operation takes all that its step needs or nothing, and keeps what its next step needs too. It takes its
own worktree before a target, and a target is never merged into what came from it, so none waits for ever.
"""

from collections.abc import Collection, Sequence

from attrs import evolve

from .deleting import Deleting
from .merging import Batch, Merging
from .operations import Needs, Operation, OperationStep
from .purging import Purging
from .queue import is_held_back

# Checking out is bound by the disk, and a slow repository should not be asked for thirty at once.
CHECKOUTS_AT_ONCE = 4
_WORKTREE_LIST = "the list of worktrees"
# From the first of these to the last, no run may start in the checkout that is being updated.
_UPDATING = (OperationStep.STAGE, OperationStep.SWAP, OperationStep.ROLL_BACK)
_AFTER_LANDING = (OperationStep.SET_ASIDE, OperationStep.UNREGISTER)


def needs(operation: Operation) -> tuple[str, ...]:
    """Returns the names of the things that an operation's step must have to itself."""
    wanted, worktree = operation.rule.needs, operation.worktree
    if operation.step is OperationStep.INSPECT and not (worktree and worktree.status == "ready"):
        # Or it would wait for a set-up that it is about to stop.
        return ()
    if isinstance(operation, Purging) and wanted is Needs.WORKTREE and operation.holding and not worktree:
        # It has left the worktree to another row, whose purge must not leave it to this row in turn.
        return operation.holding
    # A worktree goes by its branch, as that may be the target of another.
    names = {
        Needs.WORKTREE: [f"refs/heads/{each.branch}" for each in operation.worktrees] or [operation.session],
        Needs.TARGET: [worktree.target.ref] if worktree else [],
        Needs.WORKTREE_LIST: [_WORKTREE_LIST],
    }
    return tuple(name for need, named in names.items() if need in wanted for name in named)


def take_turns(operations: Sequence[Operation]) -> list[Operation]:
    """Returns the operations, oldest first, each holding as much as it can of what its step needs."""
    kept = [_holding(each, [name for name in needs(each) if name in each.holding]) for each in operations]
    taken = {name for each in kept for name in each.holding}
    result = []
    for operation in kept:
        wanted = needs(operation)
        is_free = taken.isdisjoint(set(wanted) - set(operation.holding))
        if is_free and not is_held_back(operation, operations):
            operation = _holding(operation, wanted)
            taken.update(wanted)
        result.append(operation)
    return result


def _holding(operation: Operation, names: Sequence[str]) -> Operation:
    return operation if operation.holding == tuple(names) else evolve(operation, holding=tuple(names))


def due(operations: Sequence[Operation], running: Collection[str], *, closing: bool) -> list[Operation]:
    """Returns the operations whose step can begin now. `running` has the ids of those in a step already."""
    checkouts = sum(each.step is OperationStep.CHECK_OUT for each in operations if each.id in running)
    # Deleting would take the disk and the processor from the merges that somebody still waits for.
    is_landing = any(isinstance(each, Merging) and each.step in _AFTER_LANDING for each in operations)
    found = []
    for operation in operations:
        if operation.id in running or operation.step is OperationStep.QUEUE:
            continue
        if operation.holding != needs(operation):
            continue
        # A supervisor that is going down leaves checks and the user's checkout to the next.
        if closing and operation.step in (OperationStep.SELECT, OperationStep.SWAP):
            continue
        if isinstance(operation, Deleting) and is_landing:
            continue
        if operation.step is OperationStep.CHECK_OUT:
            checkouts += 1
            if checkouts > CHECKOUTS_AT_ONCE:
                continue
        found.append(operation)
    return found


def reserved_checkouts(operations: Sequence[Operation]) -> dict[str, str]:
    """Returns the checkouts in which no run may start, each with what a row that waits for it says."""
    reserved = {}
    for operation in operations:
        if not (operation.verb and operation.holding):
            continue
        if operation.step is not OperationStep.INSPECT:
            for worktree in operation.worktrees:
                reserved[worktree.path] = f"Waiting for a {operation.verb} in its checkout"
        if isinstance(operation, Batch) and operation.checkout and operation.step in _UPDATING:
            reserved[operation.checkout] = "Waiting for a merge in its checkout"
    return reserved
