"""Decides at the moment of removal whether a worktree may go, and if so sets it aside.

Both functions look, rename, and then look again for what changed in between. After a kill they are simply
called again: they begin by putting the folder back.
"""

from pathlib import Path

from attrs import Factory, evolve, frozen

from ...domain.errors import Code, Refusal
from ...domain.text import one_line, plural
from ...domain.worktree import Worktree
from ..comparison.arrival import find_arrival
from ..comparison.comparing import arrival_of_all
from ..comparison.trial_merges import open_trial
from ..making.mending import is_intact
from ..runner import Git, GitFailed
from . import removal
from .removal import AtStake


@frozen
class Retired:
    # A clause that says why the worktree stays. None if it has been set aside.
    kept_because: str | None = None
    # The files that were moved out of it.
    moved: list[str] = Factory(list)
    branch_tip: str | None = None


def retire_merged(git: Git, worktree: Worktree, operation_id: str, merged: str, keep: Path) -> Retired:
    """Keeps a worktree that holds more than the commit `merged`. Files unseen by git go to `keep`."""
    removal.put_back(worktree, operation_id)
    found = removal.at_stake(git, worktree, merged=[merged])
    if found.commits:
        return Retired(f"it has {_listed(found.commits, 'commit')} that the merge did not take")
    try:
        if not (changed := found.uncommitted):
            removal.set_aside(worktree, operation_id)
            changed = removal.changed_since_inspection(git, worktree, operation_id)
        if changed:
            removal.put_back(worktree, operation_id)
            return Retired(f"{one_line(', '.join(changed), 100)} changed during the merge")
        if found.unseen:
            keep.parent.parent.mkdir(0o700, exist_ok=True)
            removal.move_out(worktree, operation_id, found.unseen, keep)
    except (GitFailed, OSError):
        removal.put_back(worktree, operation_id)
        raise
    # An earlier attempt may have moved them.
    moved = found.unseen or sorted(each.name for each in keep.glob("*"))
    return Retired(moved=moved, branch_tip=found.branch_tip)


def retire_purged(
    git: Git, worktree: Worktree, operation_id: str, session_id: str, *, force: bool
) -> str | None:
    """Refuses if anything would be lost, unless forced. Returns the commit that the branch was at."""
    removal.put_back(worktree, operation_id)
    if force or worktree.status == "planned":
        removal.set_aside(worktree, operation_id)
        return git.commit(f"refs/heads/{worktree.branch}")
    found = require_nothing_at_stake(git, worktree, session_id)
    removal.set_aside(worktree, operation_id)
    try:
        changed = removal.changed_since_inspection(git, worktree, operation_id)
        if changed and not _has_files_of(git, worktree, operation_id, found.landed_tree):
            _refuse_to_destroy(AtStake(changed), session_id)
    except (Refusal, OSError):
        removal.put_back(worktree, operation_id)
        raise
    return found.branch_tip


def require_nothing_at_stake(git: Git, worktree: Worktree, session_id: str) -> AtStake:
    if worktree.status == "ready" and Path(worktree.path).exists() and not git.folder.is_dir():
        raise Refusal(
            f"The repository {git.folder} is gone, so git can't tell what in {worktree.path} is unmerged. "
            "Put the repository back, or add --force.",
            Code.WOULD_DESTROY,
            files=[],
            commits=[],
        )
    try:
        found = _without_landed_work(git, worktree, removal.at_stake(git, worktree))
    except GitFailed as error:
        raise Refusal(
            f"Purging {session_id} would destroy whatever is in {worktree.path}, "
            f"which git can't read ({error}). Put that right, or add --force.",
            Code.WOULD_DESTROY,
            files=[],
            commits=[],
        ) from None
    _refuse_to_destroy(found, session_id)
    return found


def _without_landed_work(git: Git, worktree: Worktree, found: AtStake) -> AtStake:
    """Leaves out the commits and uncommitted files whose content is in the target, however it got there."""
    if not (found.commits or found.uncommitted) or not (target := git.commit(worktree.target.ref)):
        return found
    with open_trial(git, worktree) as trial:
        work = trial.all_work(found.branch_tip)
        if work and arrival_of_all(trial, target, work):
            # Commits in submodules, and the worktree's stash and further branches, are still at stake.
            head = git.at(worktree.path).commit("HEAD") if is_intact(worktree) else None
            commits = removal.at_stake(git, worktree, merged=[found.branch_tip, head]).commits
            return evolve(found, uncommitted=[], commits=commits, landed_tree=trial.tree_of(work))
        if found.commits and found.branch_tip and find_arrival(trial, target, found.branch_tip):
            return evolve(found, commits=removal.at_stake(git, worktree, merged=[found.branch_tip]).commits)
    return found


def _has_files_of(git: Git, worktree: Worktree, operation_id: str, tree: str | None) -> bool:
    """True if the worktree that was set aside holds exactly the files of that tree."""
    if tree is None:
        return False
    with open_trial(git, worktree) as trial:
        return trial.tree_of(trial.snapshot(removal.aside_folder(worktree, operation_id))) == tree


def _refuse_to_destroy(found: AtStake, session_id: str) -> None:
    kinds = (
        (found.uncommitted, "uncommitted file"),
        (found.commits, "unmerged commit"),
        (found.unseen, "ignored or hidden file"),
    )
    if lost := [_listed(items, noun) for items, noun in kinds if items]:
        raise Refusal(
            f"Purging {session_id} would destroy {' and '.join(lost)}. Merge or save that, or add --force.",
            Code.WOULD_DESTROY,
            files=[*found.uncommitted, *found.unseen][:1000],
            commits=found.commits[:1000],
        )


def _listed(items: list[str], noun: str) -> str:
    return f"{plural(len(items), noun)} ({one_line(', '.join(items), 200)})"
