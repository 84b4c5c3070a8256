"""The last two steps of removing a worktree, which a merge, a purge and a failed making have in common."""

from functools import partial

import trio
from attrs import evolve

from ...domain.repository.operations import Making, Operation
from ...domain.repository.steps import StepEnded
from ...workspace.removing import removal
from ...workspace.runner import Git
from ..git_threads import run_git


async def unregister(operation: Operation, git: Git) -> StepEnded:
    worktree = operation.worktree
    # A worktree that could not be made again still has its stash and its further branches.
    keeps_git = isinstance(operation, Making) and operation.worktree.status == "ready"
    remove = partial(removal.unregister, keeps_git=keeps_git)
    if worktree and not await run_git(remove, git, worktree, operation.branch_tip):
        remark = f"The branch {worktree.branch} was kept, as it has a later commit."
        return StepEnded(evolve(operation, remarks=(*operation.remarks, remark)))
    return StepEnded(operation)


async def delete_files(operation: Operation) -> None:
    if operation.worktree:
        # It can take minutes, and the next supervisor can finish it.
        await trio.to_thread.run_sync(
            removal.delete_set_aside,
            operation.worktree,
            abandon_on_cancel=True,
            limiter=trio.CapacityLimiter(1),
        )
