"""The operations behind `commit`, `push` and `pr`."""

from collections.abc import Sequence

from attrs import frozen

from ..session.parts.publication import PullRequest
from ..worktree import Target, Worktree
from .merging import require_not_queued
from .operations import DONE, FAILED, SKIP, Needs, Operation, OperationStep, Rule, StepOutcome

# A second commit finds nothing pending, and a second push nothing to send, so both can be repeated.
_PUBLISHING = {
    OperationStep.COMMIT: Rule(
        Needs.WORKTREE,
        {DONE: OperationStep.PUSH, SKIP: OperationStep.REPORT, FAILED: OperationStep.REPORT},
        stoppable=True,
    ),
    OperationStep.PUSH: Rule(
        Needs.WORKTREE, {DONE: OperationStep.REPORT, FAILED: OperationStep.REPORT}, stoppable=True
    ),
    OperationStep.REPORT: Rule(Needs.WORKTREE, {DONE: None, FAILED: None}),
}

# It keeps the worktree throughout, so that what is pushed is what was checked.
_PROPOSING = {
    OperationStep.FETCH: Rule(
        Needs.NOTHING, {DONE: OperationStep.COMMIT, FAILED: OperationStep.REPORT}, stoppable=True
    ),
    OperationStep.COMMIT: Rule(
        Needs.WORKTREE, {DONE: OperationStep.SELECT, FAILED: OperationStep.REPORT}, stoppable=True
    ),
    OperationStep.SELECT: Rule(
        Needs.WORKTREE,
        {
            DONE: OperationStep.PUSH,
            StepOutcome.NOWHERE_TO_CHECK: OperationStep.REGISTER,
            FAILED: OperationStep.REPORT,
        },
        stoppable=True,
    ),
    OperationStep.REGISTER: Rule(
        Needs.WORKTREE | Needs.WORKTREE_LIST, {DONE: OperationStep.SELECT, FAILED: OperationStep.REPORT}
    ),
    OperationStep.PUSH: Rule(
        Needs.WORKTREE, {DONE: OperationStep.PROPOSE, FAILED: OperationStep.REPORT}, stoppable=True
    ),
    # It looks for the pull request first, so a second try opens no other.
    OperationStep.PROPOSE: Rule(
        Needs.WORKTREE, {DONE: OperationStep.REPORT, FAILED: OperationStep.REPORT}, stoppable=True
    ),
    OperationStep.REPORT: Rule(Needs.WORKTREE, {DONE: None, FAILED: None}),
}


@frozen(kw_only=True)
class Publishing(Operation):
    """Commits what is pending in a worktree, and with `pushes` then pushes its branch."""

    RULES = _PUBLISHING

    kind: str = "publishing"
    step: OperationStep = OperationStep.COMMIT
    worktree: Worktree
    message: str | None = None
    pushes: bool = False
    # It is part of the run with which a plan is set going, so that its tasks start from all that it has.
    is_for_plan: bool = False
    # The branch is to be pushed though its commits hold more than `diff` shows.
    as_is: bool = False
    # The remote that was asked for, if any; the branch that was chosen; the one where the work is to end up.
    remote: str | None = None
    destination: Target | None = None
    upstream: Target | None = None
    # The commit that holds all the work, whether that was made just now, and whether the remote lacked it.
    tip: str | None = None
    has_committed: bool = False
    has_pushed: bool = False
    is_on_remote: bool = False
    has_folded: bool = False
    # The first of the files that it committed.
    files: tuple[str, ...] = ()
    remote_said: str = ""

    @property
    def verb(self) -> str:
        return "push" if self.pushes else "commit"

    def require_room(self, others: Sequence[Operation]) -> None:
        if not self.is_for_plan:
            require_not_queued(self.worktree, self.verb, others)

    def explain(self, cause: str) -> str:
        what = "committed" if self.step is OperationStep.COMMIT else "pushed"
        return f"Its work could not be {what}: {cause}. Put that right, then {self.verb} again."


@frozen(kw_only=True)
class Proposing(Publishing):
    """Checks the work together with its upstream, pushes it, and opens or updates its pull request."""

    RULES = _PROPOSING

    kind: str = "proposing"
    step: OperationStep = OperationStep.FETCH
    pushes: bool = True
    # What is None stays as it is. A new pull request has the message of the commit instead.
    title: str | None = None
    body: str | None = None
    draft: bool | None = None
    force: bool = False
    # The commands of the checks that it has passed.
    passed: tuple[str, ...] = ()
    # The files in which an existing branch conflicts with the upstream. It is then checked by itself.
    conflicts: tuple[str, ...] = ()
    pull_request: PullRequest | None = None
    is_new: bool = False
    # If GitHub could not be asked: why, and where the user can open the request.
    by_hand_because: str | None = None
    link: str | None = None

    @property
    def verb(self) -> str:
        return "pr"

    def explain(self, cause: str) -> str:
        return f"Nothing was pushed: {cause}. Put that right, then try again."


def by_hand(proposing: Proposing) -> str:
    """Tells the user how to open the request themselves."""
    assert proposing.destination
    what = (
        f"at {proposing.link}"
        if proposing.link
        else f"from {proposing.destination.branch} into {proposing.upstream}"
    )
    return f"No pull request was opened, as {proposing.by_hand_because}. Open it {what}"
