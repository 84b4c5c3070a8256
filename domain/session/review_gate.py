"""A second pair of eyes: once a run has passed its check, another agent reviews the work.

The author's run lasts until there is a verdict. Findings become comments and go back to the author, by the
loop in repairs.py. Work that still has no pass then is left to the user, except that a plan's task fails.
The reviewer is a child of the author's with an `Assignment`; actors/reviewers/ starts and dismisses it.
"""

import re
from typing import Literal

from attrs import evolve, frozen

from ..errors import Code, Refusal
from ..review.comments import Comment, PlacedComment, with_comments
from ..text import one_line, plural
from . import repairs, why_not
from .command_handlers import accept_once, refuse_if_archived
from .effects import RunReview
from .inputs import Event, Stored, handles
from .parts.review import Assignment, Finding, ReviewStatus, Verdict
from .parts.run import Run
from .record import Session
from .state import State
from .transition import Transition

MOST_FINDINGS = 100
_TEXT_KEPT = 4000
_VERDICT_LINE = re.compile(r"[\s*_`#>]*VERDICT[*_]*:[\s*_]*(PASS|NEEDS_FIX)[\s*_`.]*")


def wish_of(session: Session) -> bool | None:
    """Returns whether the work is to be reviewed, or None if the repository's config decides."""
    if session.run and session.run.is_for_review:
        return True
    if not (session.writer and session.work.checkout) or session.reviews or session.membership.planning:
        return False
    if session.membership.is_reviewed or (session.family.task and session.review.verdict):
        return True
    return session.launch.review if session.work.worktree else bool(session.launch.review)


def is_reviewed(transition: Transition, run: Run) -> bool:
    """Starts a review if the run's work may need one. Returns False while a job is under way."""
    has_work = run.begun or run.is_for_review
    if has_work and not run.reviewed and wish_of(transition.session) is not False:
        run.job, run.has_overtaken_review = "review", False
        transition.effects.append(RunReview())
    return not run.job


def outdate(session: Session) -> None:
    """Takes the verdict off the row, as the files are changing. A review under way comes to nothing."""
    _end_unfinished(session)
    if session.run and session.run.job == "review":
        session.run.has_overtaken_review = True
    session.review = session.review.outdated()


@frozen
class ChangedByHand(Event):
    """The diff is no longer the one with this digest, although no run has changed it."""

    diff: str


@handles(Stored.SOON)
def changed_by_hand(transition: Transition, event: ChangedByHand) -> None:
    verdict = transition.session.review.current
    if verdict and verdict.diff == event.diff:
        outdate(transition.session)
        transition.files_changed()


def follow(session: Session) -> None:
    """Ends a review whose run has ended, after any transition."""
    if session.run is None:
        _end_unfinished(session)


def _end_unfinished(session: Session) -> None:
    review = session.review
    if review.verdict and review.verdict.status == "running":
        verdict = evolve(review.verdict, status="failed", text="It was interrupted.")
        session.review = evolve(review, verdict=verdict, ended=review.ended + 1)


@frozen
class ReviewAsked(Event):
    """The work of a session that is at rest is to be reviewed now."""

    is_persons_wish = True
    key: str
    # The last reviewer, which gave no verdict, is to go on, if the diff is still the same.
    resumes: bool = False


@handles(Stored.OR_REFUSED)
def asked(transition: Transition, event: ReviewAsked) -> None:
    session = transition.session
    if accept_once(session, event.key):
        refuse_if_archived(session)
        why_not.require(why_not.review, session)
        session.review = evolve(session.review, ended=session.review.ended - event.resumes)
        _begin_run_for_review(transition)


def _begin_run_for_review(transition: Transition) -> None:
    """Begins a run that leaves the session as it stands, unless its model is given something to fix."""
    check, before = transition.session.work.check, transition.outcome_at_rest()
    run = transition.begin_run()
    run.is_for_review, run.checked = True, bool(check and check.status == "passed")
    if before.state is not State.FAILED or not transition.session.family.task:
        run.before = before
    transition.files_changed()


@frozen
class NoReview(Event):
    """No review is wanted, there is nothing to review, or this very diff `has_passed` already."""

    has_passed: bool = False


@handles(Stored.SOON)
def none_needed(transition: Transition, event: NoReview) -> None:
    session, run, verdict = transition.session, transition.session.run, transition.session.review.verdict
    if run:
        run.job, run.reviewed = None, not run.has_overtaken_review
        outdate(session)
        if event.has_passed and verdict and run.reviewed:
            session.review = evolve(session.review, verdict=evolve(verdict, is_outdated=False))


@frozen
class ReviewBegan(Event):
    """This reviewer is being started, for the diff with this digest."""

    reviewer: str
    diff: str


@handles(Stored.SOON)
def began(transition: Transition, event: ReviewBegan) -> None:
    """Frees the author's slot, which its reviewer may need."""
    session = transition.session
    verdict = Verdict("running", repairs.tries(session, "review") + 1, event.reviewer, event.diff)
    session.review = evolve(session.review, verdict=verdict)
    if session.run:
        session.run.gave_up_slot = True
        if session.run.has_overtaken_review:
            outdate(session)


@frozen
class Reviewed(Event):
    """A review has ended. `text` has the reviewer's closing words, or why there is no verdict."""

    status: ReviewStatus
    text: str
    findings: tuple[Comment, ...] = ()


@handles(Stored.UNTIL_IT_WORKS)
def reviewed(transition: Transition, event: Reviewed) -> None:
    session, run = transition.session, transition.session.run
    if run is None:
        return
    run.job = None
    if not run.has_overtaken_review:
        _take_verdict(transition, run, event)
    if run.gave_up_slot and session.conversation.outbox:
        run.admitted = False
    run.gave_up_slot = False


def _take_verdict(transition: Transition, run: Run, event: Reviewed) -> None:
    session, review = transition.session, transition.session.review
    run.reviewed = True
    verdict = review.current
    if verdict is None or verdict.status != "running":
        # It could not even begin.
        verdict = Verdict("running", repairs.tries(session, "review") + 1)
    said = "\n".join(f"{each.place}: {each.text}" for each in event.findings) or event.text
    verdict = evolve(verdict, status=event.status, text=said[:_TEXT_KEPT])
    # A plan has no model of its own to fix anything. Its findings wait for the user, who can send them.
    goes_back = event.status == "needs_fix" and repairs.has_try_left(session, "review") and not session.plan
    findings = tuple(
        evolve(each, number=number, is_sent=goes_back)
        for number, each in enumerate(event.findings, review.numbered + 1)
    )
    session.review = evolve(
        review,
        verdict=verdict,
        ended=review.ended + 1,
        comments=(*(each for each in review.comments if not each.reviewer), *findings),
        numbered=review.numbered + len(findings),
    )
    transition.touch()
    if event.status == "passed":
        repairs.passed(session, "review")
    elif goes_back:
        repairs.send_back(transition, "review", said, _request_for_fixes(session, event))
    elif session.lands_by_itself and not session.conversation.outbox:
        transition.fail(f"{words_for(verdict)} It does not land without a pass.")


def _request_for_fixes(session: Session, event: Reviewed) -> str:
    opening = (
        f"[agent-board] Another agent has reviewed your work, which needs fixes. Make each, or say why it "
        f"is wrong; the work is then reviewed again. It has {plural(len(event.findings), 'finding')}."
    )
    placed = [PlacedComment(each, each.place, on_removed=each.on_removed) for each in event.findings]
    root = session.work.checkout if session.work.checkout != session.work.cwd else None
    closing = f"\n\nIts closing words:\n{event.text[:_TEXT_KEPT]}" if event.text else ""
    return with_comments(opening, placed, root) + closing


def words_for(verdict: Verdict) -> str:
    """Returns a sentence on a review that is no pass."""
    if verdict.status == "failed":
        return f"Its review came to no verdict. {one_line(verdict.text, 300)}"
    return (
        f"Its reviewer asks for fixes, in round {verdict.round}: {one_line(verdict.text, 300).rstrip('.')}."
    )


# The reviewer's side.


@frozen
class VerdictGiven(Event):
    """The session, a reviewer, has called `board_verdict`."""

    verdict: Literal["pass", "needs_fix"]
    findings: tuple[Finding, ...] = ()


@handles(Stored.OR_REFUSED)
def verdict_given(transition: Transition, event: VerdictGiven) -> None:
    review = transition.session.review
    if review.assignment is None or review.assignment.is_over:
        raise Refusal("No verdict is awaited from this session.", Code.WRONG_STATE)
    assignment = evolve(review.assignment, verdict=event.verdict, findings=event.findings)
    transition.session.review = evolve(review, assignment=assignment)


def reminds_of_verdict(transition: Transition) -> bool:
    """Asks a reviewer that has ended its turn without a verdict for that, once."""
    session, assignment = transition.session, transition.session.review.assignment
    if assignment is None or assignment.verdict or assignment.is_over:
        return False
    last_line = (session.conversation.last_text or "").rstrip().rpartition("\n")[2]
    if assignment.is_for_card and (found := _VERDICT_LINE.fullmatch(last_line)):
        verdict_given(transition, VerdictGiven("pass" if found[1] == "PASS" else "needs_fix"))
        return False
    if is_reminded := repairs.has_try_left(session, "verdict"):
        text = "[agent-board] Your review counts only once you have called board_verdict. Call it now."
        repairs.send_back(transition, "verdict", "It gave no verdict.", text)
    return is_reminded


@frozen
class Dismissed(Event):
    """The session's verdict has been taken, or is no longer wanted."""


@handles(Stored.UNTIL_IT_WORKS)
def dismissed(transition: Transition, _: Dismissed) -> None:
    session = transition.session
    if session.run:
        transition.halt("Its review is no longer needed")
    elif session.state in (State.IDLE, State.NEEDS_INPUT):
        session.state = State.COMPLETED
    session.unread = False
    transition.end(sweep=True)


def owes_verdict(reviewer: Session, author: Session) -> bool:
    """True if the author's work is still as it was when this reviewer ended without a verdict on it."""
    verdict = author.review.current
    return bool(verdict and (verdict.status, verdict.reviewer) == ("failed", reviewer.id))


@frozen
class Reassigned(Event):
    """The verdict of a reviewer that was dismissed without one is awaited again."""


@handles(Stored.OR_REFUSED)
def reassigned(transition: Transition, _: Reassigned) -> None:
    session = transition.session
    if assignment := session.review.assignment:
        session.review = evolve(session.review, assignment=Assignment(is_for_card=assignment.is_for_card))
        transition.tell_model(
            "[agent-board] Go on with your review, in a fresh copy of the work, to its verdict."
        )
        transition.begin_run()


@frozen
class AssignmentEnded(Event):
    """The reviewer has been dismissed. Its worktree `is_gone` unless somebody has a use for it."""

    is_gone: bool


@handles(Stored.OR_REFUSED)
def assignment_ended(transition: Transition, event: AssignmentEnded) -> None:
    """Leaves the worktree as one that is yet to be made, so that a reply gets the reviewed files again."""
    session, work = transition.session, transition.session.work
    if assignment := session.review.assignment:
        session.review = evolve(session.review, assignment=evolve(assignment, is_over=True))
    if event.is_gone and work.worktree:
        work.worktree = evolve(work.worktree, status="planned")
