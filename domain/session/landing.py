"""Transitions for what a repository's actor tells a session about its worktree and its merge."""

from attrs import evolve

from ..policy import MEASURE_INTERVAL
from . import events
from .parts.conversation import Reply
from .state import State
from .step import Step


def worktree_ready(step: Step, event: events.WorktreeReady) -> None:
    session, work = step.session, step.session.work
    is_blank = work.worktree and work.worktree.status == "planned" and not event.worktree.seed
    if is_blank and not session.launch.shell:
        # It has no changes yet, and counting them would only take time from the start of Pi.
        work.measure_after = step.context.awake + MEASURE_INTERVAL
    work.worktree, work.base, work.unmeasured = event.worktree, event.worktree.base, True
    session.notes.pop("worktree", None)
    if event.note:
        session.notes["worktree"] = event.note


def sent_back(step: Step, event: events.SentBack) -> None:
    """Has the model put right the conflict or the failed check that its merge ran into."""
    session, conversation = step.session, step.session.conversation
    if event.key in conversation.accepted:
        return
    conversation.accepted += (event.key,)
    conversation.outbox += (Reply(event.key, event.instructions),)
    session.archived = False
    step.begin_run()


def landed(step: Step, event: events.Landed) -> None:
    """Marks the row done, and ends its processes before its worktree is removed."""
    session, work = step.session, step.session.work
    assert work.worktree
    work.worktree, work.unmeasured = evolve(work.worktree, status="merged", seed=None, landed_seeds=()), False
    work.landing, work.changes = event.landing, event.changes or work.changes
    work.merge = evolve(work.merge, landed=event.work or work.merge.landed)
    session.comparison = evolve(session.comparison, arrived_in=None, tidied_up=event.by_hand)
    session.review = evolve(session.review, comments=session.review.unsent)
    for topic in ("left behind", "commit", "publishing"):
        session.notes.pop(topic, None)
    session.notes["worktree"] = event.landing.reason or ""
    # A reply that came during the merge still runs, in a worktree that is made again.
    if session.run:
        session.run.prepared = False
    else:
        session.state, session.unread = State.COMPLETED, False
        session.outcome.forget_error_and_question()
    if session.terminal.attached:
        session.terminal.attached = False
        session.terminal.detached_because = "Detached, as the session was merged."
    step.touch()
    step.end(sweep=True)


def worktree_kept(step: Step, event: events.WorktreeKept) -> None:
    work = step.session.work
    assert work.worktree
    work.worktree = evolve(work.worktree, status="ready")
    step.files_changed()
    if event.has_more_work and step.session.state is State.COMPLETED:
        # Among the done rows, nobody would look at it again.
        step.session.state, step.session.unread = State.IDLE, True


def work_given_back(step: Step, event: events.WorkGivenBack) -> None:
    """Makes the row one with unmerged work again. Its branch is enough for that, even with no folder."""
    session, work = step.session, step.session.work
    assert work.worktree
    is_branch_only = work.worktree.status == "merged"
    work.worktree = evolve(work.worktree, status="ready", base=event.base, is_branch_only=is_branch_only)
    work.base = event.base
    work.landing, work.merge = event.landing, evolve(work.merge, landed=None)
    session.notes["worktree"] = event.landing.reason or ""
    if session.state is State.COMPLETED:
        session.state, session.unread = State.IDLE, True
    step.files_changed()
    step.touch()


def landing_changed(step: Step, event: events.LandingChanged) -> None:
    session, work = step.session, step.session.work
    work.landing = event.landing
    if event.key:
        work.merge = evolve(work.merge, key=event.key, refusal=event.refusal)
    # Unless a reply has had the worktree made again already, which has a note of its own.
    if event.landing.status in ("landed", "reverted") and "worktree" in session.notes:
        session.notes["worktree"] = event.landing.reason or ""


def seeds_landed(step: Step, event: events.SeedsLanded) -> None:
    work = step.session.work
    if work.worktree:
        work.worktree = evolve(work.worktree, landed_seeds=event.seeds)
        if work.has_ready_worktree:
            step.files_changed()


def retargeted(step: Step, event: events.Retargeted) -> None:
    work = step.session.work
    if work.worktree:
        work.worktree = evolve(work.worktree, source=event.source, target=event.target)
        step.session.comparison = evolve(
            step.session.comparison, passed_on=step.session.comparison.tidied_up or work.merge.landed
        )


def forget_failed_landing(step: Step) -> None:
    """Takes a merge's failure off the row, as further work may put it right."""
    landing = step.session.work.landing
    if landing and landing.status in ("conflict", "failed"):
        step.session.work.landing = None
