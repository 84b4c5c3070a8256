"""Decides when a step of a chain may start, and where it then works.

A step is a session that waits for earlier sessions to finish. It usually goes on in the same place as its
predecessor, so where it works is settled only when its turn comes. If their work is in several places, it
gets a worktree in which that is *joined*.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

from attrs import evolve

from ..errors import Refusal
from ..policy import Settings
from ..session.chain_step import Released
from ..session.news_and_mail import forebears, takes_news
from ..session.parts.family import Deferred
from ..session.parts.notes import Topic
from ..session.parts.run import Wait
from ..session.plans.tasks import is_due_to_land
from ..session.record import Session
from ..session.state import State
from ..task import Task
from ..worktree import Aim, Checkout, Target
from . import placement

# The states that an earlier session does not leave by itself, each with what the waiting row says of it.
_STUCK = {
    State.FAILED: "failed. Resume it or reply to it",
    State.STOPPED: "was stopped. Resume it",
    State.NEEDS_INPUT: "needs input",
}


def aimed(task: Task, earlier: Sequence[Session]) -> Task:
    """Returns a task with `inherit` settled, and in the directory of the work that it goes on with."""
    is_after_several = len({each.id for each in earlier}) > 1
    if not (earlier and task.inherit and task.launch.item is None and not task.names_branch) or (
        task.worktree and not is_after_several
    ):
        return replace(task, inherit=False)
    if not is_after_several:
        return replace(task, cwd=earlier[0].work.live_cwd)
    if task.worktree is False:
        return replace(task, inherit=False)
    # One that still waits for its own turn may yet have any work.
    possible = [each for each in earlier if each.family.deferred or _has_work(each)]
    is_in_one_repository = len({each.work.project for each in possible}) == 1
    return (
        replace(task, cwd=possible[0].work.live_cwd)
        if is_in_one_repository and not task.bring_changes
        else task
    )


def sources_among(earlier: Iterable[Session]) -> list[Session]:
    """Returns the latest of the sessions in each place where they have left work, the oldest place first."""
    by_age = sorted(filter(_has_work, earlier), key=lambda each: each.created_at)
    return list({each.work.checkout: each for each in by_age}.values())


def _has_work(session: Session) -> bool:
    return bool(session.work.worktree or (session.work.checkout and session.keeps_checkout))


def obstacle(session: Session, sessions: Mapping[str, Session]) -> Wait | None:
    """Says which earlier session a step waits for and why, or returns None if it waits for none."""
    for earlier_id in _awaited_ids(session):
        if text := _why_unfinished(earlier_id, sessions):
            return Wait("session", f"Waiting for {text}", earlier_id)
    return None


def _why_unfinished(session_id: str, sessions: Mapping[str, Session]) -> str | None:
    earlier = sessions.get(session_id)
    if earlier is None:
        return f"{session_id}, which was purged. Delete this step and dispatch it again"
    awaits_signature = earlier.membership.awaited_signature and not earlier.run
    state = State.NEEDS_INPUT if awaits_signature else earlier.state
    who = f"{earlier.id} ({earlier.name})"
    if state in _STUCK:
        return (
            f"{who}, which {'was deleted. Restore it and resume it' if earlier.archived else _STUCK[state]}"
        )
    if earlier.mid_run:
        return who
    if is_due_to_land(earlier):
        return f"{who} to land"
    return f"{who}, whose children are at work" if awaits_children(earlier, sessions) else None


def awaits_children(session: Session, sessions: Mapping[str, Session]) -> bool:
    """True if a child's result is still to wake the session, so what it said last is not its last word."""
    if not takes_news(session):
        return False
    family = session.family
    child_ids = (child_id for children in family.delegations.values() for child_id in children)
    for child in filter(None, map(sessions.get, child_ids)):
        if child.ending_token not in family.delivered_news:
            return True
        if child.run and not is_stuck(child, sessions):
            return True
    return False


def is_stuck(session: Session, sessions: Mapping[str, Session]) -> bool:
    """True for a step that can't start unless someone sees to an earlier session."""
    for earlier in map(sessions.get, _awaited_ids(session)):
        if earlier is None or is_stuck(earlier, sessions):
            return True
        if earlier.run is None and earlier.state in _STUCK:
            return True
    return False


def _awaited_ids(session: Session) -> tuple[str, ...]:
    """Returns the ids of the sessions that a step follows, until it has been released."""
    return session.family.after if session.family.deferred else ()


def release(
    session: Session, sessions: Mapping[str, Session], settings: Settings, trees: PurePath
) -> Released | Wait:
    """Returns the event that starts a step, or the reason why it can't start yet."""
    plan = session.family.deferred
    assert plan
    if reason := obstacle(session, sessions):
        return reason
    earlier = [sessions[earlier_id] for earlier_id in session.family.after]
    step = session.draft()
    sources = _sources_in_repository(step, earlier) if plan.inherit and len(earlier) > 1 else []
    predecessor = sources[0] if sources else earlier[0]
    goes_on = plan.inherit and bool(sources or len(earlier) == 1)

    may_branch_off = goes_on and plan.isolate is None and session.writer
    # A writer that can't go on in the user's checkout takes a copy of the work there.
    must_leave_checkout = predecessor.work.base and not _can_work_there(session, predecessor)
    if _must_join(session, sources, plan):
        _join(step, sources, plan, settings, trees)
    elif goes_on and not session.only_reads and (target := _plans_work_of(predecessor)):
        _start_from(step, predecessor, target, settings, trees)
    elif may_branch_off and (must_leave_checkout or _has_writing_successor(predecessor, sessions)):
        _branch_off(step, predecessor, plan, settings, trees)
    elif goes_on and _can_hand_over(predecessor, sessions) and _can_work_there(session, predecessor):
        _take_over(step, predecessor)
    else:
        goes_on = False
        try:
            _place_afresh(step, plan, sessions, settings, trees)
        except Refusal as refusal:
            return Wait("checkout", str(refusal), plan.checkout.root if plan.checkout else None)

    if goes_on:
        followed = (each for before in earlier for each in (*before.family.builds_on, before.id))
        step.family.builds_on = tuple(dict.fromkeys(followed))
    step.family.awaits_briefing = step.only_reads or bool(step.writer and step.work.worktree)
    previous_text = "\n\n".join(each.conversation.last_text or "" for each in earlier)
    return Released(previous_text, step)


def _sources_in_repository(step: Session, earlier: Sequence[Session]) -> list[Session]:
    """Returns the sessions whose work the step can have. Its row names any others."""
    sources = sources_among(earlier)
    if elsewhere := [each.id for each in sources if each.work.project != step.work.project]:
        step.notes[Topic.LEFT_BEHIND] = (
            f"It started without the work of {', '.join(elsewhere)}, which is in another repository."
        )
    return [each for each in sources if each.id not in elsewhere]


def _must_join(step: Session, sources: Sequence[Session], plan: Deferred) -> bool:
    """False if the work is all in one place, in which the step can go on as after one session."""
    # Before the first commit there can be no worktree.
    if not any(each.work.base for each in sources):
        return False
    return len(sources) > 1 or bool(plan.isolate) or (step.writer and sources[0].work.worktree is None)


def _plans_work_of(predecessor: Session) -> Target | None:
    """For a plan or its task, returns the branch that has its work. Only a landing may add to that."""
    worktree = predecessor.work.worktree
    if worktree is None or not (predecessor.plan or predecessor.family.task):
        return None
    return Target(worktree.branch) if predecessor.plan and worktree.status == "ready" else worktree.target


def _has_writing_successor(predecessor: Session, sessions: Mapping[str, Session]) -> bool:
    """True if another writing step has taken the predecessor's place already. Two must not share it."""
    if predecessor.work.base is None:
        return False
    own_line = forebears(predecessor.id, sessions)
    successors = (other for other in sessions.values() if other.family.succeeds and other.id not in own_line)
    checkout = predecessor.work.checkout
    return any(other.work.checkout == checkout and other.writer and other.open for other in successors)


def _can_hand_over(predecessor: Session, sessions: Mapping[str, Session]) -> bool:
    """True if the predecessor has a worktree, or a checkout that is still its own to pass on."""
    work = predecessor.work
    if work.worktree:
        return True
    if not work.checkout or not predecessor.keeps_checkout or predecessor.archived:
        return False
    # A predecessor that was marked done may have lost the checkout to someone else since.
    holder = placement.holder_of(work.checkout, sessions.values())
    return holder is None or predecessor.id in (holder.id, holder.family.succeeds)


def _can_work_there(step: Session, predecessor: Session) -> bool:
    theirs = predecessor.work
    return not step.writer or theirs.worktree is not None or step.may_change(theirs.project)


def _take_over(step: Session, predecessor: Session) -> None:
    """Puts the step exactly where its predecessor worked."""
    work, theirs = step.work, predecessor.work
    work.cwd = theirs.cwd
    work.project = theirs.project
    work.checkout = theirs.checkout
    work.base = theirs.base
    work.worktree = theirs.worktree
    if theirs.has_ready_worktree:
        work.changes, work.renamed_from = theirs.changes, theirs.renamed_from
    work.trust_as = theirs.trust_as
    step.family.succeeds = predecessor.id
    step.family.inherited_hold = predecessor.keeps_checkout


def _branch_off(
    step: Session, predecessor: Session, plan: Deferred, settings: Settings, trees: PurePath
) -> None:
    """Gives the step its own worktree, which starts from the predecessor's work and has the same target."""
    work, theirs = step.work, predecessor.work
    assert theirs.checkout
    work.cwd = theirs.cwd
    work.trust_as = theirs.trust_as
    branch = plan.checkout.branch if plan.checkout else None
    origin = Checkout(theirs.checkout, theirs.project, theirs.base, branch)
    placement.place(step, origin, None, isolate=True, settings=settings, trees=trees)
    assert work.worktree
    work.worktree = evolve(work.worktree, seed_from=theirs.checkout)
    if tree := theirs.worktree:
        work.worktree = evolve(work.worktree.bound_for(tree), copied=tree.copied)


def _start_from(
    step: Session, predecessor: Session, target: Target, settings: Settings, trees: PurePath
) -> None:
    """Gives the step its own worktree, which starts from a branch that has the predecessor's work."""
    theirs = predecessor.work
    assert theirs.worktree
    step.work.cwd, step.work.trust_as = theirs.source_cwd, theirs.trust_as
    origin = Checkout(theirs.worktree.source, theirs.project, theirs.base, None, Aim(target, None))
    placement.place(step, origin, None, isolate=True, settings=settings, trees=trees)


def _join(
    step: Session, sources: Sequence[Session], plan: Deferred, settings: Settings, trees: PurePath
) -> None:
    """Gives the step its own worktree, which has all the sessions' work and the target of the oldest."""
    worktrees = [each for each in sources if each.work.worktree]
    _branch_off(step, (worktrees or sources)[0], plan, settings, trees)
    assert step.work.worktree
    joins = tuple(each.id for each in sources)
    step.work.worktree = evolve(step.work.worktree, seed_from=None, seed=plan.seed, joins=joins)


def _place_afresh(
    step: Session, plan: Deferred, sessions: Mapping[str, Session], settings: Settings, trees: PurePath
) -> None:
    """Places the step as any new session is placed, in the checkout that it was dispatched in."""
    holder = placement.holder_of(plan.checkout.root, sessions.values()) if plan.checkout else None
    placement.place(step, plan.checkout, holder, isolate=plan.isolate, settings=settings, trees=trees)
    if step.work.worktree and plan.seed:
        step.work.worktree = evolve(step.work.worktree, seed=plan.seed)
