"""Finds out what has become of merged work after the user has reset or rewritten its target.

`git` is at the repository's main checkout.
"""

from collections.abc import Callable, Iterable

from ...domain.session.comparison import LandingLost, LandingRewritten
from ...domain.session.parts.landing import LandedWork
from ...domain.worktree import Worktree
from ..records.repository import Records
from ..runner import Git
from .arrival import find_arrival
from .trial_merges import open_trial


def not_in(git: Git, target: str, commits: Iterable[str]) -> set[str]:
    """Returns those of the commits that the ref `target` does not have, with any such ancestors."""
    lines = "".join(f"{commit}\n" for commit in commits)
    # After a `git gc`, the repository may not have a commit at all.
    found = git("cat-file", "--batch-check", stdin=lines).splitlines()
    gone = {line.split()[0] for line in found if line.endswith(" missing")}
    others = git("rev-list", "--ignore-missing", f"^{target}", "--stdin", "--", stdin=lines)
    return gone | set(others.split())


def follow(
    git: Git, records: Callable[[], Records], worktree: Worktree, work: LandedWork, landed_in: str
) -> LandingRewritten | LandingLost | None:
    """Looks for the work in the target. If it is gone, it is put on the session's branch if possible.

    Returns None if the target still has the commit `landed_in`, or is itself gone.
    """
    tip = git.commit(worktree.target.ref)
    if tip is None or git.contains(tip, landed_in):
        return None
    if not git.commit(work.after):
        records().give_back(work.after)
    with open_trial(git, worktree) as trial:
        if commit := find_arrival(trial, tip, work.after, since=work.before):
            return LandingRewritten(work, commit)
    if worktree.status == "merged":
        return LandingLost(work, work.before if _restore_branch(git, worktree, work) else None)
    return LandingLost(work, _base_that_includes(git, worktree, work))


def _restore_branch(git: Git, worktree: Worktree, work: LandedWork) -> bool:
    """Makes the branch again, with the very commits that landed. Returns False if another has its name."""
    branch = f"refs/heads/{worktree.branch}"
    if tip := git.commit(branch):
        return tip == work.after
    # The empty old value keeps git from moving a branch that has appeared since.
    git("update-ref", "-m", "branch: Given back by agent-board", branch, work.after, "")
    return True


def _base_that_includes(git: Git, worktree: Worktree, work: LandedWork) -> str | None:
    """For a worktree that was kept or made again, returns a base from which it has the lost work."""
    if worktree.base == work.after:
        return work.before
    if not (worktree.base and git.contains(work.before, worktree.base)):
        return None
    # One that was made again after the reset has as early a base as one that was kept, but not the work.
    branch_tip = git.commit(f"refs/heads/{worktree.branch}")
    with open_trial(git, worktree) as trial:
        has_work = branch_tip and find_arrival(trial, branch_tip, work.after, since=work.before)
    return worktree.base if has_work else None
