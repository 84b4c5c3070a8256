"""The steps that remove a moved session's worktree. Their order is in domain/repository/leaving.py."""

from pathlib import Path

from attrs import define, evolve

from ...domain.machines import is_listed
from ...domain.repository.leaving import Leaving
from ...domain.repository.operations import OperationStep, StepEnded
from ...domain.text import one_line
from ...workspace.carrying import luggage
from ...workspace.carrying.parcels import copy_files, listed_files
from ...workspace.checkouts import uncommitted
from ...workspace.durability import flush_disk
from ...workspace.files import changed_ns
from ...workspace.making import mending
from ...workspace.removing import removal
from ...workspace.runner import Git
from ..hub import Hub
from ..kernel.git_threads import run_git
from .removing import delete_files, unregister


@define(eq=False, slots=False)
class LeavingSteps:
    _hub: Hub

    async def take(self, leaving: Leaving, git: Git) -> StepEnded:
        match leaving.step:
            case OperationStep.SET_ASIDE:
                kept = self._hub.folders.kept(leaving.session) / leaving.id
                late = await run_git(
                    _set_aside, git, leaving, self._hub.folders.left_behind(leaving.worktree.path), kept
                )
                remarks = [
                    f"Changed after {leaving.session} had moved: {one_line(', '.join(late), 200)}. "
                    f"That is in {kept}."
                ]
                return StepEnded(
                    evolve(leaving, branch_tip=leaving.tip, remarks=tuple(remarks) if late else ())
                )
            case OperationStep.UNREGISTER:
                return await unregister(leaving, git)
            case OperationStep.DELETE:
                await delete_files(leaving)
        return StepEnded(leaving)


def _set_aside(git: Git, leaving: Leaving, left_behind: Path, kept: Path) -> list[str]:
    """Returns the files that someone has changed since they were packed, which are moved to `kept`."""
    worktree, crossed = leaving.worktree, leaving.crossed
    removal.put_back(worktree, leaving.id)
    tree, packed, late = git.at(worktree.path), luggage.folder_of(worktree) / "loose", []
    if mending.is_intact(worktree):
        loose = luggage.loose_files(tree, worktree)
        changed = (
            each for top in uncommitted(tree, worktree.copied) for each in listed_files(tree.folder, top)
        )
        late = [each for each in {*loose, *changed} if changed_ns(tree.folder / each) > leaving.left_at]
        folder = tree.folder
    else:
        loose, folder = listed_files(packed), packed
    staying = [each for each in loose if crossed is not None and not is_listed(each, crossed)]
    for destination, paths in ((left_behind, staying), (kept, late)):
        if paths:
            destination.parent.parent.mkdir(0o700, exist_ok=True)
            copy_files(folder, destination, paths)
            flush_disk(destination)
    removal.set_aside(worktree, leaving.id)
    return sorted(late)
