"""What a person has said about a session's work, and what they last took out of it."""

from attrs import frozen

from ...review.comments import Comment
from ...review.discarding import Discarded


@frozen
class Review:
    # Those that are not sent yet, and those that were sent last.
    comments: tuple[Comment, ...] = ()
    # How many comments it has ever had.
    numbered: int = 0
    # It is the answer to a request that is repeated.
    last_discard: Discarded | None = None

    @property
    def unsent(self) -> tuple[Comment, ...]:
        return tuple(comment for comment in self.comments if not comment.is_sent)
