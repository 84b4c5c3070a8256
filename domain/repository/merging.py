"""The operations that land work: a session's merge or unmerge, and a batch of those that are queued."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self

from attrs import evolve, frozen

from ..errors import Code, Refusal
from ..failure import Failure
from ..session import why_not
from ..session.commands import Merge
from ..session.parts.landing import LandedWork
from ..session.record import Session
from ..worktree import Worktree
from .deleting import Deleting
from .making import not_made
from .occupancy import current_worktree, runner_in_worktree
from .offers import Link, Offer, TurnedBack
from .operations import DONE, FAILED, SKIP, TARGET_MOVED, Needs, Operation, OperationStep, Rule, StepOutcome

_MERGING = {
    OperationStep.COMMIT: Rule(
        Needs.WORKTREE, {DONE: OperationStep.QUEUE, SKIP: None, FAILED: OperationStep.REPORT}, stoppable=True
    ),
    # No job takes this step. It ends with the batch that settles the merge, as queue.py decides.
    OperationStep.QUEUE: Rule(
        Needs.NOTHING,
        {
            DONE: OperationStep.RECORD_LANDED,
            StepOutcome.REVERTED: OperationStep.GIVE_BACK,
            StepOutcome.TO_RESOLVE: OperationStep.SEND_BACK,
            FAILED: OperationStep.REPORT,
        },
        stoppable=True,
    ),
    OperationStep.SEND_BACK: Rule(
        Needs.WORKTREE, {DONE: OperationStep.REPORT, FAILED: OperationStep.REPORT}, stoppable=True
    ),
    OperationStep.GIVE_BACK: Rule(
        Needs.WORKTREE, {DONE: OperationStep.MAKE_AGAIN, FAILED: OperationStep.GIVE_BACK}
    ),
    OperationStep.MAKE_AGAIN: Rule(
        Needs.NOTHING, {DONE: OperationStep.RUN_HOOK, FAILED: OperationStep.RUN_HOOK}, stoppable=True
    ),
    OperationStep.RECORD_LANDED: Rule(
        Needs.WORKTREE, {DONE: OperationStep.RUN_HOOK, FAILED: OperationStep.RECORD_LANDED}
    ),
    OperationStep.RUN_HOOK: Rule(
        Needs.WORKTREE | Needs.TARGET,
        {DONE: OperationStep.SET_ASIDE, FAILED: OperationStep.SET_ASIDE},
        stoppable=True,
        repeatable=False,
    ),
    OperationStep.SET_ASIDE: Rule(
        Needs.WORKTREE,
        {DONE: OperationStep.UNREGISTER, SKIP: OperationStep.REPORT, FAILED: OperationStep.REPORT},
    ),
    OperationStep.UNREGISTER: Rule(
        Needs.WORKTREE | Needs.WORKTREE_LIST, {DONE: OperationStep.REPORT, FAILED: OperationStep.REPORT}
    ),
    OperationStep.REPORT: Rule(Needs.NOTHING, {DONE: None, FAILED: OperationStep.REPORT}),
}


@frozen(kw_only=True)
class Merging(Operation):
    """Commits a worktree's work, waits in the queue until a batch has landed it, and removes the worktree.

    With `reverts` it is an unmerge instead, which ends by giving the row its work back.
    """

    RULES = _MERGING

    kind: str = "merging"
    step: OperationStep = OperationStep.COMMIT
    worktree: Worktree
    request: Merge
    reverts: bool = False
    # The same for merges that were asked for together.
    call: str
    offer: Offer | None = None
    # How often the target had moved on by the time that the merge was ready.
    restarts: int = 0
    # A batch that it was in failed, and any of the members may have been the cause.
    goes_alone: bool = False
    # Once it has landed: where, and the commands of the checks that the target's new tip passed.
    link: Link | None = None
    passed: tuple[str, ...] = ()
    # That tip, which has the rest of its batch too.
    landed_with: str | None = None
    # The last merge of a batch runs the post-merge hook, in this checkout.
    hook_checkout: str | None = None
    # It was turned back for a `failure` that its session could put right, and the session has been asked to.
    is_resolvable: bool = False
    is_sent_back: bool = False
    # A plan has asked for it, and no person. So it must not go to any other branch than that plan's.
    is_for_plan: bool = False

    @property
    def fault(self) -> Literal["work", "circumstances"] | None:
        """What kept it from landing, unless that was a stop, or the session has been asked to resolve it."""
        if self.refusal is None or self.stopped_because:
            return None
        # Without an offer it could not be committed, and if it was interrupted its files have changed since.
        is_in_work = self.offer is None or self.refusal.code is Code.INTERRUPTED
        return "work" if is_in_work else "circumstances"

    @property
    def refusal(self) -> Failure | None:
        return None if self.is_sent_back else self.failure

    @property
    def verb(self) -> str:
        return "merge"

    def explain(self, cause: str) -> str:
        if self.step is OperationStep.GIVE_BACK:
            return f"It is reverted, and will get its work back once this is put right: {cause}."
        if self.link:
            return f"Not all could be tidied up afterwards: {cause}."
        what = (
            "Its work could not be committed" if self.step is OperationStep.COMMIT else "Nothing was merged"
        )
        return f"{what}: {cause}. Put that right, then merge again."

    def interruption(self, cause: str) -> Failure:
        if self.step is OperationStep.MAKE_AGAIN:
            return not_made(cause)
        if self.step is OperationStep.RUN_HOOK:
            return Failure(f"The post-merge hook may not have finished, as {cause}.", Code.INTERRUPTED)
        if self.reverts:
            text = f"Nothing was reverted, as {cause}. Unmerge again when you are ready."
            return Failure(text, Code.INTERRUPTED)
        return _not_merged(cause)

    def with_failure(self, failure: Failure) -> Self:
        if self.link:
            # The work is on the target, so the merge has succeeded whatever else goes wrong.
            return evolve(self, remarks=(*self.remarks, failure.text))
        return super().with_failure(failure)

    def sequel(self) -> Operation | None:
        if self.link is None or self.reverts:
            return None
        return Deleting(
            id=f"{self.id}-files", session=self.session, worktree=self.worktree, set_aside_by=self.id
        )

    def instead_of(self, following: OperationStep | None) -> OperationStep | None:
        has_no_hook_to_run = following is OperationStep.RUN_HOOK and not self.hook_checkout
        return OperationStep.SET_ASIDE if has_no_hook_to_run else following


# Unless a batch lands a merge or turns it back, the merge is still queued afterwards, for the next batch.
_BATCH = {
    OperationStep.SELECT: Rule(
        Needs.NOTHING,
        {
            DONE: OperationStep.STAGE,
            SKIP: None,
            StepOutcome.NOWHERE_TO_CHECK: OperationStep.REGISTER,
            TARGET_MOVED: None,
            FAILED: None,
        },
        stoppable=True,
    ),
    OperationStep.REGISTER: Rule(Needs.WORKTREE_LIST, {DONE: OperationStep.SELECT, FAILED: None}),
    OperationStep.STAGE: Rule(
        Needs.WORKTREE | Needs.TARGET,
        {
            DONE: OperationStep.SWAP,
            SKIP: None,
            StepOutcome.WRITER_AT_WORK: OperationStep.WAIT_FOR_WRITER,
            TARGET_MOVED: None,
            FAILED: OperationStep.ROLL_BACK,
        },
        stoppable=True,
    ),
    OperationStep.WAIT_FOR_WRITER: Rule(
        Needs.NOTHING, {DONE: OperationStep.STAGE, FAILED: None}, stoppable=True
    ),
    OperationStep.SWAP: Rule(
        Needs.WORKTREE | Needs.TARGET,
        {DONE: None, TARGET_MOVED: None, FAILED: OperationStep.ROLL_BACK},
        stoppable=True,
    ),
    OperationStep.ROLL_BACK: Rule(
        Needs.WORKTREE | Needs.TARGET, {DONE: None, FAILED: OperationStep.ROLL_BACK}
    ),
}


@frozen(kw_only=True)
class Batch(Operation):
    """Checks queued merges together, and moves their target over those that pass.

    Its `session` and `worktree` are those of its first member.
    """

    RULES = _BATCH

    kind: str = "batch"
    step: OperationStep = OperationStep.SELECT
    worktree: Worktree
    # The ids of its merges, in the order of the queue.
    members: tuple[str, ...]
    # The step at which it met its `failure`.
    failed_at: OperationStep | None = None
    # What is to land, with the worktrees that it comes from, and the commands of the checks that it passed.
    links: tuple[Link, ...] = ()
    sources: tuple[Worktree, ...] = ()
    passed: tuple[str, ...] = ()
    turned_back: tuple[TurnedBack, ...] = ()
    # Where the target branch is checked out, if anywhere.
    checkout: str | None = None
    target_moved: bool = False
    landed: bool = False

    @property
    def worktrees(self) -> tuple[Worktree, ...]:
        return self.sources

    @property
    def verb(self) -> str:
        return "merge"

    def explain(self, cause: str) -> str:
        if self.step is OperationStep.ROLL_BACK:
            return (
                f"{self.checkout} is partly updated, and the merge can be neither finished nor undone "
                f"yet: {cause}. Put that right; it is tried again every few seconds."
            )
        return f"Nothing was merged: {cause}. Put that right, then merge again."

    def interruption(self, cause: str) -> Failure:
        return _not_merged(cause)

    def with_failure(self, failure: Failure) -> Self:
        return evolve(self, failure=self.failure or failure, failed_at=self.failed_at or self.step)

    def noting(self, outcome: StepOutcome) -> Self:
        return evolve(self, target_moved=True) if outcome is TARGET_MOVED else self


def _not_merged(cause: str) -> Failure:
    remedy = "Merge again when you are ready."
    details = {"cause": f"{cause[0].upper()}{cause[1:]}. {remedy}"}
    return Failure(f"Nothing was merged, as {cause}. {remedy}", Code.INTERRUPTED, details)


def require_mergeable(session: Session, active: Iterable[Session]) -> Worktree:
    """Returns the worktree to merge, or refuses."""
    why_not.require(why_not.merge, session)
    worktree = session.work.worktree
    assert worktree
    if other := runner_in_worktree(session, active):
        raise Refusal(
            f"{other.id} ({other.name}) is running in the same worktree. Wait for it, then merge.",
            Code.IN_USE,
            session=other.id,
        )
    return worktree


def require_revertible(session: Session, sessions: Mapping[str, Session]) -> LandedWork:
    """Returns the landing that an unmerge would revert, or refuses."""
    # A row that shares its worktree may have made that again.
    as_it_is = session.draft()
    as_it_is.work.worktree = session.work.worktree and current_worktree(session, sessions)
    why_not.require(why_not.unmerge, as_it_is)
    assert session.work.merge.landed
    return session.work.merge.landed


def require_not_queued(worktree: Worktree, verb: str, operations: Iterable[Operation]) -> None:
    """Refuses while the work is being merged, as a slow hook or remote would hold up the whole queue."""
    for other in operations:
        if isinstance(other, Merging) and other.worktree.path == worktree.path:
            raise Refusal(
                f"{other.session} is queued to land. `agent-board stop {other.session}` takes it out of the "
                f"queue; then {verb}.",
                Code.WRONG_STATE,
            )
