"""The steps that remove a moved session's worktree. Their order is in domain/repository/leaving.py."""

from pathlib import Path

from attrs import define, evolve

from ...domain.errors import Code, Refusal
from ...domain.machines import is_listed
from ...domain.repository.leaving import Leaving
from ...domain.repository.operations import OperationStep, StepEnded
from ...domain.text import one_line
from ...domain.worktree import Worktree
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
                await run_git(_set_aside, git, leaving, self._hub.folders.left_behind(leaving.worktree.path))
                return StepEnded(evolve(leaving, branch_tip=leaving.tip))
            case OperationStep.UNREGISTER:
                return await unregister(leaving, git)
            case OperationStep.DELETE:
                await delete_files(leaving)
        return StepEnded(leaving)


def _set_aside(git: Git, leaving: Leaving, left_behind: Path) -> None:
    """Keeps the loose files that did not go along. Refuses if it was worked in since its packing."""
    worktree, crossed = leaving.worktree, leaving.crossed
    removal.put_back(worktree, leaving.id)
    tree, folder = git.at(worktree.path), luggage.folder_of(worktree) / "loose"
    if mending.is_intact(worktree):
        folder, loose = tree.folder, luggage.loose_files(tree, worktree)
        _require_untouched(tree, worktree, loose, leaving.left_at)
    else:
        loose = listed_files(folder)
    if staying := [each for each in loose if crossed is not None and not is_listed(each, crossed)]:
        left_behind.parent.parent.mkdir(0o700, exist_ok=True)
        if earlier := set(staying) & set(listed_files(left_behind)):
            luggage.keep_earlier(left_behind, earlier)
        copy_files(folder, left_behind, staying)
        flush_disk(left_behind)
    removal.set_aside(worktree, leaving.id)


def _require_untouched(tree: Git, worktree: Worktree, loose: list[str], since: int) -> None:
    changed = (each for top in uncommitted(tree, worktree.copied) for each in listed_files(tree.folder, top))
    late = sorted(each for each in {*loose, *changed} if changed_ns(tree.folder / each) > since)
    # Git notes each commit, stash and new branch there.
    logs = mending.git_folder_of(worktree) / "logs"
    if any(changed_ns(logs / each) > since for each in listed_files(logs)):
        late.append("its commits or its stash")
    if late:
        raise Refusal(
            f"{one_line(', '.join(late), 200)} changed during the move. Save that, and delete the folder.",
            Code.WOULD_DESTROY,
        )
