"""What a person or a reviewer has said about a session's work, and what was last taken out of it."""

from typing import Literal

from attrs import evolve, frozen

from ...review.comments import Comment
from ...review.discarding import Discarded

ReviewStatus = Literal["running", "passed", "needs_fix", "failed"]


@frozen
class Finding:
    text: str
    path: str = ""
    # With 0 it is about the file as a whole.
    line: int = 0


@frozen
class Verdict:
    """How another agent's review of one diff stands. One that `failed` came to no verdict."""

    status: ReviewStatus
    round: int
    reviewer: str | None = None
    # The digest of the diff.
    diff: str | None = None
    # The reviewer's findings or closing words, or why there is no verdict.
    text: str = ""
    # The files may have changed since. If they turn out not to have, a pass holds again.
    is_outdated: bool = False


@frozen
class Assignment:
    """What a session has that the board started to review its parent's work."""

    verdict: Literal["pass", "needs_fix"] | None = None
    findings: tuple[Finding, ...] = ()
    # It reviews a card, whose verdict may also be the last line of its text.
    is_for_card: bool = False
    # Its verdict is no longer waited for, and its worktree has been thrown away.
    is_over: bool = False


@frozen
class Review:
    # Those that are not sent yet, and those that were sent last.
    comments: tuple[Comment, ...] = ()
    # How many comments it has ever had.
    numbered: int = 0
    # It is the answer to a request that is repeated.
    last_discard: Discarded | None = None
    verdict: Verdict | None = None
    # How many reviews of its work have ended, which gives each reviewer an id of its own.
    ended: int = 0
    assignment: Assignment | None = None

    @property
    def current(self) -> Verdict | None:
        """The verdict on the work as it is."""
        return None if self.verdict and self.verdict.is_outdated else self.verdict

    @property
    def unsent(self) -> tuple[Comment, ...]:
        return tuple(comment for comment in self.comments if not comment.is_sent)

    def outdated(self) -> "Review":
        return evolve(self, verdict=evolve(self.current, is_outdated=True)) if self.current else self
