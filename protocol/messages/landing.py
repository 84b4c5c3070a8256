"""The requests that bring a session's work out of its worktree: by a merge, or by a push."""

import attrs
from attrs import frozen

from ...domain.session.commands import Merge
from ..results import (
    CheckResultJson,
    ChecksJson,
    CommitJson,
    LandingPreviewJson,
    MergeOutcomeJson,
    PushJson,
)
from .base import Request


@frozen
class MergeMany(Request[list[MergeOutcomeJson]]):
    """Queues sessions in this order, to be checked together. One that is refused holds up no other."""

    sessions: tuple[str, ...]
    merge: Merge = attrs.Factory(Merge)


@frozen
class PreviewLanding(Request[LandingPreviewJson]):
    """Answers with what a merge of the session would bring to its target now."""

    session: str


@frozen
class ListChecks(Request[ChecksJson]):
    """Answers with the checks that a merge of the session would have to pass."""

    session: str


@frozen
class SaveCheck(Request[None]):
    """Sets the check of the session's repository. An empty command records that it is to have none."""

    session: str
    command: str


@frozen
class Check(Request[CheckResultJson]):
    """Runs a session's check now, and answers when that is over. A check that fails is no refusal."""

    session: str


@frozen
class Commit(Request[CommitJson]):
    """Commits what is pending in a session's worktree. Without a message, that is the session's name."""

    session: str
    message: str | None = None


@frozen
class Push(Request[PushJson]):
    """Commits what is pending, and pushes the session's branch alone."""

    session: str
    remote: str | None = None
    # Even if its commits hold more than `diff` shows.
    as_is: bool = False
