"""What a repository has been asked to do and has not finished. These records are what the store holds.

An operation names the step that it is about to take, and carries all that earlier steps found out. So any
supervisor can take the next step from the record alone.
"""

from enum import StrEnum
from typing import Any, Literal

from attrs import Factory, frozen

from ..errors import Code, Refusal
from ..session.commands import Merge
from ..worktree import Worktree


class OperationStep(StrEnum):
    """steps.py says in which order these come."""

    # Making a worktree.
    EXAMINE = "examine"
    REGISTER = "register"
    CHECK_OUT = "check out"
    SET_UP = "set up"
    RECORD_READY = "record ready"
    # Merging one.
    ANNOUNCE = "announce"
    COMMIT = "commit"
    COMBINE = "combine"
    SEND_BACK = "send back"
    STAGE = "stage"
    SWAP = "swap"
    ROLL_BACK = "roll back"
    RECORD_LANDED = "record landed"
    RUN_HOOK = "run hook"
    # Purging a row.
    INSPECT = "inspect"
    STOP = "stop"
    FORGET_ROW = "forget row"
    FORGET_FILES = "forget files"
    # Removing a worktree, which any of the three may end in.
    SET_ASIDE = "set aside"
    UNREGISTER = "unregister"
    DELETE = "delete"
    # Putting on the row how a merge ended, or why a purge failed, as whoever asked may have gone.
    REPORT = "report"


@frozen
class Failure:
    """A refusal in a form that can be stored."""

    text: str
    code: Code = Code.REFUSED
    details: dict[str, Any] = Factory(dict)

    @classmethod
    def of(cls, refusal: Refusal) -> "Failure":
        return cls(str(refusal), refusal.code, refusal.details)

    def as_refusal(self) -> Refusal:
        return Refusal(self.text, self.code, **self.details)


@frozen(kw_only=True)
class _Operation:
    id: str
    session: str
    step: OperationStep
    # The session's worktree, as the latest step found or left it.
    worktree: Worktree | None
    # The things that no other operation may use meanwhile. turns.py hands them out.
    holding: tuple[str, ...] = ()
    # Its session was stopped, so it takes no further step that can be left out.
    stopped: bool = False
    # Why it is not going to succeed. The steps that remain only tidy up.
    failure: Failure | None = None
    # Sentences for the row, about what did not go the usual way.
    remarks: tuple[str, ...] = ()
    # When the worktree is removed, its branch goes too, provided that it is still at this commit.
    branch_tip: str | None = None


@frozen(kw_only=True)
class Making(_Operation):
    """Gives a session a worktree that is fit to work in, whether it is new, merged, deleted or damaged."""

    kind: Literal["making"] = "making"
    step: OperationStep = OperationStep.EXAMINE
    worktree: Worktree
    # Repair the folder if it is there, but make none: this is for reading its changes.
    only_mend: bool = False
    # The user's word on running the repository's set-up script. None if they have not been asked.
    may_run_script: bool | None = None
    # Where its branch is to begin, unless that exists already.
    new_branch_at: str | None = None


@frozen(kw_only=True)
class Merging(_Operation):
    """Lands a worktree's work on its target branch, and then removes the worktree."""

    kind: Literal["merging"] = "merging"
    step: OperationStep = OperationStep.ANNOUNCE
    worktree: Worktree
    request: Merge
    # The commit that holds all the work.
    tip: str | None = None
    # The target branch is to go from the one commit to the other, and with it this checkout if it has one.
    before: str | None = None
    after: str | None = None
    checkout: str | None = None
    conflicts: tuple[str, ...] = ()
    # How often the target had moved on by the time that the merge was ready.
    restarts: int = 0
    landed: bool = False


@frozen(kw_only=True)
class Purging(_Operation):
    """Removes a row and its files, or neither."""

    kind: Literal["purging"] = "purging"
    step: OperationStep = OperationStep.INSPECT
    force: bool = False
    session_file: str
    owns_file: bool


Operation = Making | Merging | Purging
