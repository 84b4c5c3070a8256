"""Transitions for a review's comments and discards."""

from attrs import evolve, frozen

from ..errors import Code, Refusal
from ..limits import TEXT_BYTES
from ..review.comments import MOST_UNSENT, Comment
from ..review.discarding import Discarded
from ..text import plural
from . import commands, review_gate
from .command_handlers import refuse_if_archived, send
from .inputs import Event, Stored, handles
from .record import Session
from .transition import Transition

# The reply needs room for each comment's path and the marks of its quote too.
_ROOM_IN_REPLY = TEXT_BYTES * 3 // 4


def require_room_for_comment(session: Session) -> None:
    refuse_if_archived(session)
    if session.launch.shell:
        raise Refusal(f"{session.id} is a shell job, so no model would read a comment.", Code.WRONG_STATE)
    if len(session.review.unsent) >= MOST_UNSENT:
        raise Refusal(
            f"{session.id} already has {MOST_UNSENT} unsent comments. Send them, or remove some.",
            Code.TOO_LARGE,
        )


@frozen
class CommentAdded(Event):
    """The session gives the comment its number."""

    comment: Comment


@handles(Stored.OR_REFUSED)
def comment_added(transition: Transition, event: CommentAdded) -> None:
    session, review = transition.session, transition.session.review
    require_room_for_comment(session)
    comment = evolve(event.comment, number=review.numbered + 1)
    session.review = evolve(review, comments=(*review.comments, comment), numbered=comment.number)
    _require_sendable(session)


@frozen
class CommentChanged(Event):
    """A comment gets another text, or without one is removed."""

    number: int
    text: str | None


@handles(Stored.OR_REFUSED)
def comment_changed(transition: Transition, event: CommentChanged) -> None:
    session, review = transition.session, transition.session.review
    comment = next((each for each in review.comments if each.number == event.number), None)
    if comment is None:
        raise Refusal(
            f"{session.id} has no comment {event.number}. See `agent-board comment list {session.id}`.",
            Code.NOT_FOUND,
        )
    if event.text is None:
        comments = tuple(each for each in review.comments if each is not comment)
    elif comment.is_sent:
        raise Refusal(f"Comment {event.number} has been sent. Add another instead.", Code.WRONG_STATE)
    else:
        comments = tuple(
            evolve(each, text=event.text) if each is comment else each for each in review.comments
        )
    session.review = evolve(review, comments=comments)
    _require_sendable(session)


@frozen
class CommentsSent(Event):
    """The unsent comments go to the model as this reply."""

    is_persons_wish = True

    key: str
    reply: str


@handles(Stored.OR_REFUSED)
def comments_sent(transition: Transition, event: CommentsSent) -> None:
    """Sends the reply and marks its comments as sent in one step, so that a crash can't part the two."""
    session, review = transition.session, transition.session.review
    if unseen := sum(each.is_unseen for each in review.unsent):
        raise Refusal(
            f"Its pull request has {plural(unseen, 'comment')} that you have not been shown. "
            f"Read them in the review, or with `agent-board comment list {session.id}`, then send.",
            Code.WRONG_STATE,
        )
    send(transition, commands.Send(event.key, event.reply))
    transition.session.review = evolve(
        review, comments=tuple(evolve(each, is_sent=True) for each in review.unsent)
    )


@frozen
class FilesDiscarded(Event):
    """A discard, or its undoing, has changed the worktree. There is no `outcome` if it failed on the way."""

    outcome: Discarded | None


@handles(Stored.OR_REFUSED)
def files_discarded(transition: Transition, event: FilesDiscarded) -> None:
    session = transition.session
    session.review = evolve(session.review, last_discard=event.outcome)
    # The check ran on other files than it has now.
    session.work.check = None
    review_gate.outdate(session)
    transition.files_changed()
    transition.touch()


def _require_sendable(session: Session) -> None:
    if sum(map(_size, session.review.unsent)) > _ROOM_IN_REPLY:
        raise Refusal(
            f"The comments on {session.id} would no longer fit in one reply. Send those that it has first.",
            Code.TOO_LARGE,
        )


def _size(comment: Comment) -> int:
    return len(f"{comment.quote}{comment.text}".encode(errors="replace"))
