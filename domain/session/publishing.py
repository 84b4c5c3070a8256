"""Transitions for work that is shared on a remote: its pushes, its syncs and its pull request."""

from attrs import evolve, frozen

from ..errors import Code, Refusal
from ..review.comments import MOST_UNSENT, Comment
from ..worktree import Target
from . import commands
from .command_handlers import send
from .inputs import Event, Stored, handles
from .landing import forget_failed_landing
from .parts.notes import Topic
from .parts.publication import PullRequest, Pushed, Silence
from .record import Session
from .transition import Transition


@frozen
class Busy(Event):
    """A pull request's operation has come to something that takes a while."""

    activity: str


@handles(Stored.NEVER)
def busy(transition: Transition, event: Busy) -> None:
    transition.session.publication = evolve(transition.session.publication, activity=event.activity)


@frozen
class Push:
    commit: str
    destination: Target
    # Where the work is to end up.
    upstream: Target | None
    # It was checked against that, which is its target from now on.
    is_proposed: bool = False
    pull_request: PullRequest | None = None
    # A further sentence for the row.
    remark: str = ""


@frozen
class Published(Event):
    """A commit, a push or a pull request that a person asked for is over. `failure` is for the row."""

    push: Push | None = None
    failure: str | None = None


@handles(Stored.OR_REFUSED)
def published(transition: Transition, event: Published) -> None:
    session = transition.session
    session.publication = evolve(session.publication, activity=None)
    _note_failure(session, event.failure)
    if event.push:
        _take_push(session, event.push)
        forget_failed_landing(transition)
        transition.touch()
    # A hook may have reformatted files.
    transition.files_changed()


def _note_failure(session: Session, failure: str | None) -> None:
    if failure:
        session.notes[Topic.PUBLISHING] = failure
    else:
        session.notes.pop(Topic.PUBLISHING, None)
        session.notes.pop(Topic.COMMIT, None)


def _take_push(session: Session, push: Push) -> None:
    before, worktree, destination = session.publication, session.work.worktree, push.destination
    assert worktree
    sentence = f"Pushed {destination.branch} to {destination.source}, at {push.commit[:8]}."
    session.notes[Topic.PUSHED] = f"{sentence} {push.remark}".strip()
    if before.pull_request and before.pull_request.is_open and destination != worktree.pushes_to:
        # That is a copy. Its work still goes by the pull request.
        return
    pushed, request = Pushed(destination.remote, destination.branch, push.commit), push.pull_request
    if request is None and before.pull_request and destination == worktree.pushes_to:
        is_kept = before.pull_request.state != "merged" or pushed == before.pushed
        request = before.pull_request if is_kept else None
    if request and request.head != push.commit:
        request = as_of(request, push.commit)
    session.publication = evolve(
        before, pushed=pushed, last_tip=push.commit, into=push.upstream or before.into, pull_request=request
    )
    is_retargeted = push.is_proposed and not worktree.is_for_existing_branch
    target = push.upstream if push.upstream and is_retargeted else worktree.target
    session.work.worktree = evolve(worktree, pushes_to=destination, target=target)
    session.comparison = evolve(session.comparison, is_pushed=True, incoming=0)


def as_of(request: PullRequest, commit: str) -> PullRequest:
    """Returns a pull request as it stands for a newer commit than GitHub has told of."""
    return evolve(request, head=commit, checks=request.checks and "pending", failures=(), stamp="")


@frozen
class Synced(Event):
    """A sync is over. With `has_new` it has changed the files."""

    has_new: bool
    failure: str | None = None


@handles(Stored.OR_REFUSED)
def synced(transition: Transition, event: Synced) -> None:
    _note_failure(transition.session, event.failure)
    if event.has_new:
        transition.session.work.check = None
        forget_failed_landing(transition)
    transition.files_changed()


@frozen
class Fetched(Event):
    """A round of news is over, which began when the session's latest push was `asked_at`."""

    asked_at: Pushed | None
    silence: Silence | None
    last_tip: str | None
    # The branch that takes the place of its target, if that has been deleted.
    heir: Target | None = None


@handles(Stored.OR_REFUSED)
def fetched(transition: Transition, event: Fetched) -> None:
    session, worktree = transition.session, transition.session.work.worktree
    session.publication = evolve(session.publication, silence=event.silence)
    if event.asked_at == session.publication.pushed:
        session.publication = evolve(session.publication, last_tip=event.last_tip)
    if event.heir and worktree:
        session.notes[Topic.REMOTE] = target_gone(worktree.target, event.heir)
        session.work.worktree = evolve(worktree, target=event.heir)
        session.publication = evolve(session.publication, into=event.heir)


def target_gone(target: Target, heir: Target) -> str:
    return f"{target} has been deleted, so its work is for {heir}."


@frozen
class HeardOfRequest(Event):
    """GitHub has told how the pull request stands, when the session's latest push was `asked_at`."""

    asked_at: Pushed | None
    pull_request: PullRequest
    upstream: Target
    comments: tuple[Comment, ...] = ()
    # The key and text of each comment that has been resolved, or whose lines a later commit has changed.
    withdrawn: frozenset[tuple[str, str]] = frozenset()


@handles(Stored.OR_REFUSED)
def heard_of_request(transition: Transition, event: HeardOfRequest) -> None:
    session, before, request = transition.session, transition.session.publication, event.pull_request
    if event.asked_at != before.pushed:
        return
    worktree, review = session.work.worktree, session.review
    if worktree and worktree.target == before.into:
        session.work.worktree = evolve(worktree, target=event.upstream)
    kept = tuple(
        each for each in review.comments if each.is_sent or (each.key, each.text) not in event.withdrawn
    )
    untaken = [each for each in event.comments if each.key not in before.taken]
    new = untaken[: max(MOST_UNSENT - len(review.unsent), 0)]
    numbered = (evolve(each, number=number) for number, each in enumerate(new, review.numbered + 1))
    session.review = evolve(review, comments=(*kept, *numbered), numbered=review.numbered + len(new))
    session.publication = evolve(
        before,
        # Without its stamp, those that had no room are asked for again.
        pull_request=request if len(new) == len(untaken) else evolve(request, stamp=""),
        into=event.upstream,
        taken=(*before.taken, *(each.key for each in new)),
    )
    if new or _is_news(before.pull_request, request):
        session.unread = not session.mid_run
    if session.review != review or _is_news(before.pull_request, request):
        transition.touch()


def _is_news(before: PullRequest | None, after: PullRequest) -> bool:
    if after.failures and (before is None or before.failures != after.failures):
        return True
    is_closed = before is not None and before.is_open and after.state == "closed"
    return is_closed or (
        after.review not in (None, "required") and (before and before.review) != after.review
    )


@frozen
class ShownToUser(Event):
    """A person has been shown the comments with these keys, which may so be sent to the model."""

    keys: frozenset[str]


@handles(Stored.OR_REFUSED)
def shown_to_user(transition: Transition, event: ShownToUser) -> None:
    review = transition.session.review
    comments = tuple(
        evolve(each, is_unseen=False) if each.key in event.keys else each for each in review.comments
    )
    transition.session.review = evolve(review, comments=comments)


@frozen
class LogsSent(Event):
    """The logs of the failed checks with these keys go to the model as this reply."""

    is_persons_wish = True

    key: str
    reply: str
    checks: tuple[str, ...]


@handles(Stored.OR_REFUSED)
def logs_sent(transition: Transition, event: LogsSent) -> None:
    session = transition.session
    if event.key in session.conversation.accepted:
        return
    if not {each.key for each in session.publication.unsent_failures}.issuperset(event.checks):
        raise Refusal("That log has been sent, or is of an older commit by now.", Code.WRONG_STATE)
    send(transition, commands.Send(event.key, event.reply))
    session.publication = evolve(session.publication, taken=(*session.publication.taken, *event.checks))
