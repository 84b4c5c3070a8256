"""Transitions for what a repository's actor tells a session about its worktree and its merge."""

from typing import Literal

from attrs import evolve, frozen

from ..failure import Failure
from ..policy import MEASURE_INTERVAL
from ..text import plural
from ..worktree import Changes, LandedSeed, Target, Worktree
from . import repairs
from .inputs import Event, Stored, handles
from .parts.landing import LandedWork, Landing
from .parts.notes import Topic
from .state import State
from .transition import Transition


@frozen
class WorktreeReady(Event):
    """The session's worktree has been made. `note` is a remark on that for its row."""

    worktree: Worktree
    note: str | None


@handles(Stored.OR_REFUSED)
def worktree_ready(transition: Transition, event: WorktreeReady) -> None:
    session, work = transition.session, transition.session.work
    is_blank = work.worktree and work.worktree.status == "planned" and not event.worktree.seed
    if is_blank and not session.launch.shell:
        # It has no changes yet, and counting them would only take time from the start of Pi.
        work.measure_after = transition.context.awake + MEASURE_INTERVAL
    work.worktree, work.base, work.unmeasured = event.worktree, event.worktree.base, not session.reviews
    session.notes.pop(Topic.WORKTREE, None)
    if event.note:
        session.notes[Topic.WORKTREE] = event.note


@frozen
class SentBack(Event):
    """The session's work was turned back, and it is to put that right. A repeated `key` does nothing."""

    is_persons_wish = True

    key: str
    cause: str
    instructions: str


@handles(Stored.OR_REFUSED)
def sent_back(transition: Transition, event: SentBack) -> None:
    """Has the model put right the conflict or the failed check that its merge ran into."""
    session, conversation = transition.session, transition.session.conversation
    if event.key in conversation.accepted:
        return
    conversation.accepted += (event.key,)
    session.archived = False
    repairs.send_back(transition, "landing", event.cause, event.instructions)


@frozen
class Landed(Event):
    """The work in the session's worktree is on the target branch."""

    landing: Landing
    # None if the target had all of it already.
    work: LandedWork | None = None
    # The session's base and its last commit, if it was the user who had landed those.
    by_hand: LandedWork | None = None
    # What the target gained. The row's last count may be from before an edit.
    changes: Changes | None = None


@handles(Stored.OR_REFUSED)
def landed(transition: Transition, event: Landed) -> None:
    """Marks the row done, and ends its processes before its worktree is removed."""
    session, work = transition.session, transition.session.work
    assert work.worktree
    work.worktree = evolve(work.worktree, status="merged", seed=None, carried=(), landed_seeds=())
    if work.worktree.target.remote and work.worktree.pushes_to not in (None, work.worktree.target):
        # Its remote branch has commits that a squash has left out of the target.
        work.worktree = evolve(work.worktree, pushes_to=None)
        session.publication = evolve(session.publication, arrivals=session.publication.arrivals + 1)
    session.publication = evolve(session.publication, silence=None, last_tip=None)
    work.unmeasured = False
    work.landing, work.changes = event.landing, event.changes or work.changes
    work.merge = evolve(
        work.merge, landed=event.work or work.merge.landed, landed_after=session.family.endings
    )
    session.comparison = evolve(session.comparison, arrived_in=None, tidied_up=event.by_hand)
    session.review = evolve(session.review, comments=session.review.unsent)
    for topic in (Topic.LEFT_BEHIND, Topic.COMMIT, Topic.PUBLISHING, Topic.REMOTE):
        session.notes.pop(topic, None)
    session.notes[Topic.WORKTREE] = event.landing.reason or ""
    # A reply that came during the merge still runs, in a worktree that is made again.
    if session.run:
        session.run.prepared = False
    elif session.plan is None or session.plan.schedule.is_done:
        session.plan = session.plan and evolve(session.plan, is_finished=True)
        session.state, session.unread = State.COMPLETED, False
        session.outcome.forget_error_and_question()
    if session.terminal.attached:
        session.terminal.attached = False
        session.terminal.detached_because = "Detached, as the session was merged."
    transition.touch()
    transition.end(sweep=True)


@frozen
class WorktreeKept(Event):
    """The worktree stays after all, as it holds more than was merged or someone uses it."""

    # It may hold work that was not merged.
    has_more_work: bool


@handles(Stored.OR_REFUSED)
def worktree_kept(transition: Transition, event: WorktreeKept) -> None:
    work = transition.session.work
    assert work.worktree
    work.worktree = evolve(work.worktree, status="ready")
    transition.files_changed()
    if event.has_more_work and transition.session.state is State.COMPLETED:
        # Among the done rows, nobody would look at it again.
        transition.session.state, transition.session.unread = State.IDLE, True


@frozen
class WorkGivenBack(Event):
    """The target no longer has the session's work, which is on the session's own branch again."""

    landing: Landing
    # The commit that the work is now counted from.
    base: str


@handles(Stored.OR_REFUSED)
def work_given_back(transition: Transition, event: WorkGivenBack) -> None:
    """Makes the row one with unmerged work again. Its branch is enough for that, even with no folder."""
    session, work = transition.session, transition.session.work
    assert work.worktree
    is_branch_only = work.worktree.status == "merged"
    work.worktree = evolve(work.worktree, status="ready", base=event.base, is_branch_only=is_branch_only)
    work.base = event.base
    work.landing, work.merge = event.landing, evolve(work.merge, landed=None)
    session.notes[Topic.WORKTREE] = event.landing.reason or ""
    if session.lands_by_itself and not session.run:
        # Or its plan would land it again at once.
        transition.halt("Its work was taken back from the plan's branch")
    elif session.state is State.COMPLETED:
        session.state, session.unread = State.IDLE, True
    transition.files_changed()
    transition.touch()


@frozen
class LandingChanged(Event):
    """The session's merge has come to stand differently."""

    landing: Landing
    # The key of the request that this is the end of, and the refusal that it was answered with.
    key: str | None = None
    refusal: Failure | None = None
    # It was refused for something in the work, or in the `circumstances`. None if somebody stopped it.
    fault: Literal["work", "circumstances"] | None = None


@handles(Stored.OR_REFUSED)
def landing_changed(transition: Transition, event: LandingChanged) -> None:
    session, work = transition.session, transition.session.work
    work.landing = event.landing
    if event.fault and session.lands_by_itself and session.state is State.IDLE:
        _repair_or_fail(transition, event)
    if event.key:
        work.merge = evolve(work.merge, key=event.key, refusal=event.refusal)
    # Unless a reply has had the worktree made again already, which has a note of its own.
    if event.landing.status in ("landed", "reverted") and Topic.WORKTREE in session.notes:
        session.notes[Topic.WORKTREE] = event.landing.reason or ""


def _repair_or_fail(transition: Transition, event: LandingChanged) -> None:
    """Sees that a plan's task whose work did not land does not stay idle, as if it were about to."""
    session, cause = transition.session, event.landing.cause or ""
    if event.fault == "work" and repairs.has_try_left(session, "landing"):
        session.work.landing = evolve(event.landing, resolution="sent_back")
        text = (
            f"[agent-board] Your work was not landed. {cause}\nPut that right. You need not commit or merge."
        )
        repairs.send_back(transition, "landing", cause, text)
    else:
        tries = repairs.tries(session, "landing")
        after = f" after {plural(tries, 'repair')}" if tries else ""
        transition.fail(f"Its work did not land{after}. {cause}")


@frozen
class SeedsLanded(Event):
    """Work that the worktree has in common with others has reached the target, or has been taken back."""

    seeds: tuple[LandedSeed, ...]


@handles(Stored.SOON)
def seeds_landed(transition: Transition, event: SeedsLanded) -> None:
    work = transition.session.work
    if work.worktree:
        work.worktree = evolve(work.worktree, landed_seeds=event.seeds)
        if work.has_ready_worktree:
            transition.files_changed()


@frozen
class Retargeted(Event):
    """The branch that the worktree came from has been merged, so its work goes where that went."""

    source: str
    target: Target


@handles(Stored.OR_REFUSED)
def retargeted(transition: Transition, event: Retargeted) -> None:
    work = transition.session.work
    if work.worktree:
        work.worktree = evolve(work.worktree, source=event.source, target=event.target)
        transition.session.comparison = evolve(
            transition.session.comparison,
            passed_on=transition.session.comparison.tidied_up or work.merge.landed,
        )


def forget_failed_landing(transition: Transition) -> None:
    """Takes a merge's failure off the row, as further work may put it right."""
    landing = transition.session.work.landing
    if landing and landing.status in ("conflict", "failed"):
        transition.session.work.landing = None
