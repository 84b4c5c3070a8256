"""The requests of a review: reading the work, marking files, commenting and discarding."""

from typing import TypedDict

from ..domain.review.discarding import DiscardRequest
from .request import Request
from .rows import RowJson


class CommentJson(TypedDict):
    number: int
    # Where its lines are now. Both numbers are 0 if it is about the file as a whole, or that has gone.
    path: str
    line: int
    end_line: int
    text: str
    # The lines as they were when it was made.
    quote: str
    # They have been rewritten or deleted since.
    outdated: bool
    # It is about lines that the session removed, and the numbers are those of the old file.
    removed: bool
    sent: bool
    # The id of the reviewer whose finding it is. None for a person's comment.
    reviewer: str | None
    # Who wrote it on the pull request.
    author: str | None


class DiscardJson(TypedDict):
    id: str
    paths: list[str]
    # The commit at this ref has what was discarded as its diff. An undo removes the ref.
    ref: str
    # The repository in the store that has the ref.
    git_dir: str
    # A remote already has commits of the session's that change one of the paths.
    was_pushed: bool


class ReviewFileJson(TypedDict):
    path: str
    old_path: str
    # These are git's, such as "100644". A side that has no file has "000000".
    old_mode: str
    mode: str
    added: int
    removed: int
    binary: bool
    generated: bool
    read: bool
    # Its hunks are between these two offsets in the review's text.
    start: int
    end: int


class ReviewJson(TypedDict):
    # The start of the session's first prompt.
    task: str
    # The folder that its paths start from.
    checkout: str
    # The ids of the session's base, and of the two trees that are compared.
    base: str
    before: str
    after: str
    # It has only what is new since the person last looked.
    unseen: bool
    files: list[ReviewFileJson]
    # How many further files there are, which are too many to list.
    unlisted: int
    # The start of the text, which is all the files' hunks. `ReadHunks` gives the rest.
    text: str
    comments: list[CommentJson]


class ReadReview(Request[ReviewJson]):
    """Answers with a session's work as the review view shows it."""

    session: str
    # Only what is new since the person last looked. None leaves that to the supervisor.
    unseen: bool | None = None
    # Only what the run with this number did.
    run: int | None = None
    # Only what a plan's landing with this number brought, counted from 1 in the order of `ShowPlan`.
    landing: int | None = None


class AskForReview(Request[RowJson]):
    """Has another agent review a session's work now. Repeating a key does nothing."""

    session: str
    key: str


class ReadHunks(Request[str]):
    """Answers with the next page of a review's text, from an offset on."""

    session: str
    before: str
    after: str
    start: int


class ReadFile(Request[str]):
    """Answers with a file as one of a review's trees has it."""

    session: str
    tree: str
    path: str


class MarkFiles(Request[None]):
    """Marks files as read in the version that a tree has, or takes their marks away."""

    session: str
    base: str
    tree: str
    paths: tuple[str, ...]
    read: bool = True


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


class EditComment(Request[None]):
    session: str
    number: int
    text: str


class RemoveComment(Request[None]):
    session: str
    number: int


class ListComments(Request[list[CommentJson]], confined="reads"):
    """Answers with the unsent comments, and with `sent` those that were sent last too."""

    session: str
    sent: bool = False


class SendComments(Request[int]):
    """Makes one reply of the unsent comments, and answers with their number."""

    session: str
    key: str
    # The tree that the person was looking at, if not the files as they are now.
    shown: str | None = None


class Discard(Request[DiscardJson]):
    """Takes files or a hunk out of a session's worktree, or undoes that."""

    session: str
    what: DiscardRequest
