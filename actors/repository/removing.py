"""What a merge, a purge and a failed making have in common when they remove a worktree."""

import logging
from functools import partial
from pathlib import Path

import trio
from attrs import evolve

from ...domain.errors import Code, Refusal
from ...domain.repository.deleting import Deleting
from ...domain.repository.making import Making
from ...domain.repository.operations import Operation, StepEnded
from ...domain.session.record import Session
from ...domain.text import one_line
from ...persistence.folders import StoreFolders
from ...workspace.making import mending
from ...workspace.records import snapshots
from ...workspace.removing import removal
from ...workspace.runner import Git
from ..kernel.git_threads import open_records, run_git, run_in_records

log = logging.getLogger(__name__)


async def unregister(operation: Operation, git: Git) -> StepEnded:
    worktree = operation.worktree
    # A worktree that could not be made again still has its stash and its further branches.
    keeps_git = isinstance(operation, Making) and operation.worktree.status == "ready"
    remove = partial(removal.unregister, operation_id=operation.id, keeps_git=keeps_git)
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


async def delete_afterwards(deleting: Deleting, _git: Git) -> StepEnded:
    worktree, merge_id = deleting.worktree, deleting.set_aside_by
    delete = (
        partial(removal.delete_set_aside_by, worktree, merge_id)
        if merge_id
        else partial(removal.delete_set_aside, worktree)
    )
    try:
        await trio.to_thread.run_sync(delete, abandon_on_cancel=True, limiter=trio.CapacityLimiter(1))
    except OSError as error:
        log.warning("%s: its worktree could not all be deleted: %s", deleting.session, error)
    return StepEnded(deleting)


def require_unpacked(session: Session) -> None:
    if session.work.worktree and mending.is_packed(session.work.worktree):
        raise Refusal(
            f"The work of {session.id} has come from another machine, and its worktree is not made yet. "
            f"`agent-board path {session.id}` makes it.",
            Code.WOULD_DESTROY,
            files=[],
            commits=[],
        )


async def require_folder_had_no_work(session: Session, git: Git, folders: StoreFolders) -> None:
    """Refuses if a worktree's folder has been deleted with uncommitted work that only the records have."""
    require_unpacked(session)
    worktree, files = session.work.worktree, session.history.latest_files
    if not (worktree and files and worktree.status == "ready") or Path(worktree.path).exists():
        return
    if worktree.is_branch_only or session.comparison.arrived_in or not git.folder.is_dir():
        return
    records = await open_records(git, folders, session)
    if paths := await run_in_records(snapshots.only_recorded, records, files, worktree):
        raise Refusal(
            f"Its folder has been deleted, with uncommitted work in {one_line(', '.join(paths), 200)}. "
            f"`agent-board fork {session.id} --at {len(session.history.runs)}` has that as it was recorded. "
            "Merge the fork, and purge this with --force.",
            Code.WOULD_DESTROY,
            files=paths[:1000],
            commits=[],
        )
