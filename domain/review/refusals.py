"""The refusals that `diff` and the review view give for a session whose changes can't be shown."""

from ..errors import Code, Refusal
from ..worktree import Worktree


def outside_git(cwd: str) -> Refusal:
    return Refusal(
        f"{cwd} is not in a git repository, so there is no diff. See `agent-board logs`.", Code.WRONG_STATE
    )


def merged_already(session_id: str, worktree: Worktree) -> Refusal:
    return Refusal(f"{session_id} is merged into {worktree.target}. See `git log` there.", Code.WRONG_STATE)
