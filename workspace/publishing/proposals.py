"""Makes the commit that a pull request would become, so that it can be checked before anything is pushed."""

from ...domain.errors import Code, Refusal
from ...domain.repository.publishing import Proposing
from ...domain.text import one_line
from ..comparison.base import stand_in_commit
from ..comparison.combining import Conflict, merged_tree
from ..comparison.comparing import pushed_work_in
from ..runner import Git
from .pushing import OthersHavePushed, refuse_others_commits


def combined_with_upstream(git: Git, proposing: Proposing) -> tuple[str, str, list[str]]:
    """Returns the commit and its tree. For an existing branch that conflicts: its own, and the files in
    conflict.

    It refuses whatever the push would, before a long check is spent on it.
    """
    worktree, tip, upstream, destination = (
        proposing.worktree,
        proposing.tip,
        proposing.upstream,
        proposing.destination,
    )
    assert tip and upstream and destination
    if (theirs := git.commit(upstream.ref)) is None:
        raise Refusal(
            f"Nothing was pushed: {upstream.source} has no branch {upstream.branch} for the work to go into. "
            "Push that first.",
            Code.NOT_FOUND,
        )
    if pushed_work_in(git, worktree, upstream):
        raise Refusal(f"Its work is in {upstream} already.", Code.WRONG_STATE)
    refuse_others_commits(git, worktree, tip, destination)
    if (pushed := git.commit(destination.ref)) and not git.contains(tip, pushed):
        raise OthersHavePushed(destination)
    if not git.look_up("merge-base", theirs, tip):
        raise Refusal(
            f"Nothing was pushed: it has no history in common with {upstream}. "
            "If the clone is shallow, run `git fetch --unshallow`.",
            Code.WRONG_STATE,
        )
    try:
        tree = merged_tree(git, theirs, tip)
    except Conflict as conflict:
        if worktree.is_for_existing_branch:
            # The branch may have conflicted all along, and no sync brings the upstream into it.
            return tip, git("rev-parse", f"{tip}^{{tree}}"), conflict.files
        files = one_line(", ".join(conflict.files), 600)
        raise Refusal(
            f"Nothing was pushed: it conflicts with {upstream} in {files}. "
            f"`agent-board sync {proposing.session}` merges that in, and gives the session what git can't.",
            Code.CONFLICT,
            files=conflict.files[:1000],
        ) from None
    if tree == git("rev-parse", f"{theirs}^{{tree}}"):
        raise Refusal(
            f"It has no changes that {upstream} lacks, so there is nothing to propose.", Code.WRONG_STATE
        )
    return stand_in_commit(git, tree, theirs, tip), tree, []
