"""Why an action does not apply to a session. The supervisor refuses by these, and the board offers by them.

Each function takes a session or its row, and returns None if nothing that both can see stands in the way.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from ..errors import Code, Refusal
from .state import State


class _Worktree(Protocol):
    @property
    def status(self) -> str: ...


class SessionOrRow(Protocol):
    """What a `Session` and a `Row` both say."""

    @property
    def id(self) -> str: ...
    @property
    def state(self) -> State: ...
    @property
    def mid_run(self) -> bool: ...
    @property
    def command(self) -> str | None: ...
    @property
    def pending(self) -> int: ...
    @property
    def worktree(self) -> _Worktree | None: ...
    @property
    def revertible(self) -> bool: ...
    @property
    def has_run(self) -> bool: ...
    @property
    def only_reads(self) -> bool: ...
    @property
    def reviews(self) -> str | None: ...
    @property
    def plan(self) -> object | None: ...
    @property
    def is_started_plan(self) -> bool: ...


class Obstacle(NamedTuple):
    # The rest of a sentence that begins with the session.
    cause: str
    remedy: str

    def refusal(self, session: SessionOrRow) -> Refusal:
        return Refusal(f"{session.id} {self.cause}. {self.remedy}", Code.WRONG_STATE)


def require(why_not: Callable[[SessionOrRow], Obstacle | None], session: SessionOrRow) -> None:
    if obstacle := why_not(session):
        raise obstacle.refusal(session)


def reply(session: SessionOrRow) -> Obstacle | None:
    if session.command:
        return Obstacle("is a shell job, and takes no replies", "`resume` runs it again.")
    return None


def resume(session: SessionOrRow) -> Obstacle | None:
    """Resuming a session that is mid-run does nothing, unless it waits for its provider."""
    has_work_left = session.state in (State.STOPPED, State.FAILED) or session.command or session.pending
    is_blocked_plan = session.is_started_plan and session.state is State.NEEDS_INPUT
    if not (session.mid_run or has_work_left or is_blocked_plan):
        return Obstacle("finished its run, so there is nothing to resume", "Send a reply instead.")
    return None


def done(session: SessionOrRow) -> Obstacle | None:
    if session.mid_run:
        return Obstacle("is in the middle of a run", "Wait for it or stop it, then mark it done.")
    return None


NOT_RUN_YET = Obstacle("has not run yet", "Wait for it, or resume it if it was stopped.")


def review(session: SessionOrRow) -> Obstacle | None:
    if session.command or session.reviews:
        what = "a shell job" if session.command else "a reviewer"
        return Obstacle(f"is {what}, whose work no agent reviews", "Read it with `diff`.")
    if session.mid_run:
        return Obstacle("is still running", "Wait for it or stop it, then have it reviewed.")
    if session.worktree and session.worktree.status != "ready":
        return Obstacle("has no unmerged work to review", "Reply to it if there is more to do.")
    return None


def merge(session: SessionOrRow) -> Obstacle | None:
    if session.reviews:
        return Obstacle("is a reviewer, whose files are not for landing", f"Merge {session.reviews}.")
    if session.plan and not session.is_started_plan:
        return Obstacle("is a draft, so there is nothing to merge", "Approve it first.")
    if not session.has_run:
        return NOT_RUN_YET
    if session.only_reads:
        return Obstacle("only reads, so there is nothing to merge", "Merge the session that did the work.")
    if session.worktree is None:
        return Obstacle("has no worktree, so there is nothing to merge", "Mark it done.")
    if session.mid_run:
        return Obstacle("is still running", "Wait for it or stop it, then merge.")
    if session.worktree.status != "ready":
        cause = "is already merged" if session.worktree.status == "merged" else "has no worktree yet"
        return Obstacle(cause, "Reply to it if there is more to do.")
    return None


def share(session: SessionOrRow) -> Obstacle | None:
    """For a push, a pull request or a sync."""
    if session.reviews or session.only_reads or (session.plan and not session.is_started_plan):
        return Obstacle("has no work of its own", "Choose the session that did the work.")
    if not session.has_run:
        return NOT_RUN_YET
    if session.worktree is None:
        return Obstacle("has no branch of its own", "Use git in its directory.")
    if session.mid_run:
        return Obstacle("is still running", "Wait for it or stop it.")
    if session.worktree.status != "ready":
        cause = "is already merged" if session.worktree.status == "merged" else "has no worktree yet"
        return Obstacle(cause, "Reply to it if there is more to do.")
    return None


NOTHING_TO_UNMERGE = Obstacle(
    "has no work that the queue has landed, so there is nothing to unmerge",
    "Use `git revert` for work that came another way.",
)


def unmerge(session: SessionOrRow) -> Obstacle | None:
    if session.mid_run:
        return Obstacle("is running", "Wait for it or stop it, then unmerge.")
    if session.worktree is None or not session.revertible:
        return NOTHING_TO_UNMERGE
    if session.worktree.status != "merged":
        cause = "has a worktree again, so it can't be given its earlier work back"
        return Obstacle(cause, "Revert that with git instead.")
    return None


def attach(session: SessionOrRow) -> Obstacle | None:
    if session.is_started_plan:
        return Obstacle("is a plan, so it has no Pi", "Attach to one of its tasks.")
    return None


def fork(session: SessionOrRow) -> Obstacle | None:
    if session.is_started_plan:
        return Obstacle("is a plan, which has no conversation to fork", "Fork one of its tasks.")
    if session.command:
        remedy = f"`agent-board diff {session.id} --run 1` shows what it changed."
        return Obstacle("is a shell job, which has no conversation to fork", remedy)
    return None


def enter(session: SessionOrRow) -> Obstacle | None:
    """For running a program in the session's directory."""
    if session.worktree is None or session.worktree.status == "ready":
        return None
    if session.worktree.status == "merged":
        return Obstacle("is merged, and its worktree is gone", "Its work is on the target branch.")
    return Obstacle("has no worktree yet", "It gets one at its next run, as after a reply.")
