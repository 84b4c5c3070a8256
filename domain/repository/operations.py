"""What a repository has been asked to do and has not finished. These records are what the store holds.

An operation names the step that it is about to take, and carries all that earlier steps found out. So any
supervisor can take the next step from the record alone.
"""

from enum import StrEnum
from typing import Literal

from attrs import frozen

from ..failure import Failure
from ..review.discarding import Discarded, DiscardPlan, DiscardRequest
from ..session.commands import Merge
from ..worktree import Worktree
from .offers import Link, Offer, TurnedBack


class OperationStep(StrEnum):
    """steps.py says in which order these come."""

    # Making a worktree.
    EXAMINE = "examine"
    TAKE_OVER = "take over"
    REGISTER = "register"
    CHECK_OUT = "check out"
    SET_UP = "set up"
    RECORD_READY = "record ready"
    # Keeping a spare one.
    WAIT_FOR_TASK = "wait for task"
    ABANDON = "abandon"
    # Merging one, or reverting that.
    COMMIT = "commit"
    QUEUE = "queue"
    SEND_BACK = "send back"
    RECORD_LANDED = "record landed"
    GIVE_BACK = "give back"
    MAKE_AGAIN = "make again"
    RUN_HOOK = "run hook"
    # Landing a batch of the merges that are queued.
    SELECT = "select"
    WAIT_FOR_WRITER = "wait for writer"
    STAGE = "stage"
    SWAP = "swap"
    ROLL_BACK = "roll back"
    # Pushing its branch, after COMMIT.
    PUSH = "push"
    # Discarding some of its work, after EXAMINE.
    REWRITE = "rewrite"
    # Purging a row.
    INSPECT = "inspect"
    STOP = "stop"
    FORGET_ROW = "forget row"
    FORGET_FILES = "forget files"
    # Removing a worktree, which a making, a merge or a purge may end in.
    SET_ASIDE = "set aside"
    UNREGISTER = "unregister"
    DELETE = "delete"
    # Putting on the row how it ended, or why a purge failed, as whoever asked may have gone.
    REPORT = "report"


@frozen(kw_only=True)
class _Operation:
    id: str
    session: str
    step: OperationStep
    # The session's worktree, as the latest step found or left it.
    worktree: Worktree | None
    # The things that no other operation may use meanwhile. turns.py hands them out.
    holding: tuple[str, ...] = ()
    # Once this has a clause that says why, it takes no further step that can be left out.
    stopped_because: str | None = None
    # Why it is not going to succeed. The steps that remain only tidy up.
    failure: Failure | None = None
    # Sentences for the row, about what did not go the usual way.
    remarks: tuple[str, ...] = ()
    # When the worktree is removed, its branch goes too, provided that it is still at this commit.
    branch_tip: str | None = None

    @property
    def refusal(self) -> Failure | None:
        """What whoever asked for it is told, once it is over, if not that it has succeeded."""
        return self.failure


@frozen(kw_only=True)
class Making(_Operation):
    """Gives a session a worktree that is fit to work in, whether it is new, merged, deleted or damaged."""

    kind: Literal["making"] = "making"
    step: OperationStep = OperationStep.EXAMINE
    worktree: Worktree
    # Repair the folder if it is there, but make none: this is for reading its changes.
    only_mend: bool = False
    # Where its branch is to begin, unless that exists already.
    new_branch_at: str | None = None

    @property
    def unfit_spare_id(self) -> str:
        """The id under which it sets aside a spare that it can't use."""
        return f"{self.id}-spare"


@frozen(kw_only=True)
class Spare(_Operation):
    """Checks out a worktree for a task that is still being typed, and removes it unless that task comes.

    Its `session` has no row yet, and its worktree is on no branch.
    """

    kind: Literal["spare"] = "spare"
    step: OperationStep = OperationStep.REGISTER
    worktree: Worktree
    # Where in the worktree Pi is to run.
    subfolder: str
    session_file: str


@frozen(kw_only=True)
class Merging(_Operation):
    """Commits a worktree's work, waits in the queue until a batch has landed it, and removes the worktree.

    With `reverts` it is an unmerge instead, which ends by giving the row its work back.
    """

    kind: Literal["merging"] = "merging"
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
    # The last merge of a batch runs the post-merge hook, in this checkout.
    hook_checkout: str | None = None
    # It was turned back for a `failure` that its session could put right, and the session has been asked to.
    is_resolvable: bool = False
    is_sent_back: bool = False

    @property
    def refusal(self) -> Failure | None:
        return None if self.is_sent_back else self.failure


@frozen(kw_only=True)
class Batch(_Operation):
    """Checks queued merges together, and moves their target over those that pass.

    Its `session` and `worktree` are those of its first member.
    """

    kind: Literal["batch"] = "batch"
    step: OperationStep = OperationStep.SELECT
    worktree: Worktree
    # The ids of its merges, in the order of the queue.
    members: tuple[str, ...]
    # It has made the worktree in which checks run.
    has_registered: bool = False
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


@frozen(kw_only=True)
class Purging(_Operation):
    """Removes a row and its files, or neither."""

    kind: Literal["purging"] = "purging"
    step: OperationStep = OperationStep.INSPECT
    force: bool = False
    session_file: str
    owns_file: bool


@frozen(kw_only=True)
class Publishing(_Operation):
    """Commits what is pending in a worktree, and with `pushes` then pushes its branch."""

    kind: Literal["publishing"] = "publishing"
    step: OperationStep = OperationStep.COMMIT
    worktree: Worktree
    message: str | None = None
    pushes: bool = False
    # The branch is to be pushed though its commits hold more than `diff` shows.
    as_is: bool = False
    # The one that was asked for, if any, and once the work is committed the one that was chosen.
    remote: str | None = None
    # The commit that holds all the work, whether that was made just now, and whether the remote lacked it.
    tip: str | None = None
    has_committed: bool = False
    has_pushed: bool = False
    has_folded: bool = False
    # The first of the files that it committed.
    files: tuple[str, ...] = ()
    remote_said: str = ""

    @property
    def verb(self) -> str:
        return "push" if self.pushes else "commit"


@frozen(kw_only=True)
class Discarding(_Operation):
    """Takes files or a hunk out of a worktree's work, or brings back what was taken out last."""

    kind: Literal["discarding"] = "discarding"
    step: OperationStep = OperationStep.EXAMINE
    worktree: Worktree
    request: DiscardRequest
    plan: DiscardPlan | None = None
    outcome: Discarded | None = None

    @property
    def verb(self) -> str:
        return "undo" if self.request.undo else "discard"


Operation = Making | Spare | Merging | Batch | Purging | Publishing | Discarding
