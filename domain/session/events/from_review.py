"""What a person's review does to a session, once git has said which lines and files it is about."""

from attrs import frozen

from ...review.comments import Comment
from ...review.discarding import Discarded


@frozen
class CommentAdded:
    """The session gives the comment its number."""

    comment: Comment


@frozen
class CommentChanged:
    """A comment gets another text, or without one is removed."""

    number: int
    text: str | None


@frozen
class CommentsSent:
    """The unsent comments go to the model as this reply."""

    key: str
    reply: str


@frozen
class FilesDiscarded:
    """A discard, or its undoing, has changed the worktree. There is no `outcome` if it failed on the way."""

    outcome: Discarded | None


ReviewEvent = CommentAdded | CommentChanged | CommentsSent | FilesDiscarded
