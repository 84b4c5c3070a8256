"""The requests of a review: reading the work, marking files, commenting and discarding."""

from attrs import frozen

from ...domain.review.discarding import DiscardRequest
from ..review_results import CommentJson, DiscardJson, ReviewJson
from .base import Request


@frozen
class ReadReview(Request[ReviewJson]):
    """Answers with a session's work as the review view shows it."""

    session: str
    # Only what is new since the person last looked. None leaves that to the supervisor.
    unseen: bool | None = None
    # Only what the run with this number did.
    run: int | None = None


@frozen
class ReadHunks(Request[str]):
    """Answers with the next page of a review's text, from an offset on."""

    session: str
    before: str
    after: str
    start: int


@frozen
class ReadFile(Request[str]):
    """Answers with a file as one of a review's trees has it."""

    session: str
    tree: str
    path: str


@frozen
class MarkFiles(Request[None]):
    """Marks files as read in the version that a tree has, or takes their marks away."""

    session: str
    base: str
    tree: str
    paths: tuple[str, ...]
    read: bool = True


@frozen
class AddComment(Request[CommentJson]):
    """Stores a comment on some lines, or without `line` on a whole file."""

    session: str
    key: str
    path: str
    text: str
    line: int | None = None
    end_line: int | None = None
    # The lines are ones that the session removed.
    removed: bool = False
    # The tree in which the lines are counted, if not the files as they are now.
    tree: str | None = None


@frozen
class EditComment(Request[None]):
    session: str
    number: int
    text: str


@frozen
class RemoveComment(Request[None]):
    session: str
    number: int


@frozen
class ListComments(Request[list[CommentJson]]):
    """Answers with the unsent comments, and with `sent` those that were sent last too."""

    session: str
    sent: bool = False


@frozen
class SendComments(Request[int]):
    """Makes one reply of the unsent comments, and answers with their number."""

    session: str
    key: str
    # The tree that the person was looking at, if not the files as they are now.
    shown: str | None = None


@frozen
class Discard(Request[DiscardJson]):
    """Takes files or a hunk out of a session's worktree, or undoes that."""

    session: str
    what: DiscardRequest
