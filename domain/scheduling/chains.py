"""Steps that wait for other sessions. Where one will work is settled only when its turn comes."""

from collections.abc import Mapping
from pathlib import PurePath

from attrs import evolve

from ..errors import Refusal
from ..policy import Settings
from ..session import events
from ..session.news_and_mail import forebears, takes_news
from ..session.record import Session
from ..session.state import State
from ..worktree import Checkout
from . import placement

_STUCK = {
    State.FAILED: "failed. Resume it or reply to it",
    State.STOPPED: "was stopped. Resume it",
    State.NEEDS_INPUT: "needs input",
}


def obstacle(session: Session, sessions: Mapping[str, Session]) -> str | None:
    for earlier_id in session.family.after if session.family.deferred else ():
        if (earlier := sessions.get(earlier_id)) is None:
            return f"Waiting for {earlier_id}, which was purged. Delete this step and dispatch it again"
        state = (
            State.NEEDS_INPUT if earlier.membership.awaited_signature and not earlier.run else earlier.state
        )
        waiting = f"Waiting for {earlier.id} ({earlier.name})"
        if state in _STUCK:
            why = "was deleted. Restore it and resume it" if earlier.archived else _STUCK[state]
            return f"{waiting}, which {why}"
        if earlier.run:
            return waiting
        if awaits_children(earlier, sessions):
            return f"{waiting}, whose children are at work"
    return None


def awaits_children(session: Session, sessions: Mapping[str, Session]) -> bool:
    """Their results will wake it, so what it said last is not its last word."""
    children = filter(
        None, (sessions.get(each) for batch in session.family.batches.values() for each in batch)
    )
    return takes_news(session) and any(
        child.ending_token not in session.family.delivered_news
        or (child.run and not is_stuck(child, sessions))
        for child in children
    )


def is_stuck(session: Session, sessions: Mapping[str, Session]) -> bool:
    """It can't start unless someone steps in."""
    earlier = [sessions.get(each) for each in session.family.after] if session.family.deferred else []
    return any(
        other is None or is_stuck(other, sessions) or (other.run is None and other.state in _STUCK)
        for other in earlier
    )


def release(
    session: Session, sessions: Mapping[str, Session], settings: Settings, trees: PurePath
) -> events.Released | str:
    """What starts the step, or why it can't start yet."""
    plan, placed = session.family.deferred, session.draft()
    assert plan
    if reason := obstacle(session, sessions):
        return reason
    earlier = [sessions[each] for each in session.family.after]
    before = earlier[0]
    if plan.inherit and plan.isolate is None and session.writer and _is_succeeded(before, sessions):
        _branch_off(placed, before, plan.checkout, settings, trees)
        return _released(placed, earlier)
    if plan.inherit and (
        before.work.worktree or (before.work.checkout and before.keeps_checkout and not before.archived)
    ):
        placed.work.cwd, placed.work.project, placed.work.checkout, placed.work.base = (
            before.work.cwd,
            before.work.project,
            before.work.checkout,
            before.work.base,
        )
        placed.work.worktree, placed.work.trust_as, placed.family.succeeds = (
            before.work.worktree,
            before.work.trust_as,
            before.id,
        )
        placed.family.inherited_hold = before.keeps_checkout
        holder = placement.holder_of(before.work.checkout or "", sessions.values())
        # A predecessor that was marked done may have lost the checkout to someone else since.
        if (
            before.work.worktree
            or holder is None
            or holder.id == before.id
            or holder.family.succeeds == before.id
        ):
            return _released(placed, earlier)
        placed = session.draft()
    holder = placement.holder_of(plan.checkout.root, sessions.values()) if plan.checkout else None
    try:
        placement.place(placed, plan.checkout, holder, isolate=plan.isolate, settings=settings, trees=trees)
    except Refusal as refusal:
        return str(refusal)
    if placed.work.worktree and plan.seed:
        placed.work.worktree = evolve(placed.work.worktree, seed=plan.seed)
    return _released(placed, earlier)


def _is_succeeded(before: Session, sessions: Mapping[str, Session]) -> bool:
    """Another writing step has taken its place already, and two must not share it."""
    line = forebears(before.id, sessions)
    return before.work.base is not None and any(
        other.family.succeeds and other.work.checkout == before.work.checkout and other.writer and other.open
        for other in sessions.values()
        if other.id not in line
    )


def _branch_off(
    session: Session, before: Session, found: Checkout | None, settings: Settings, trees: PurePath
) -> None:
    assert before.work.checkout
    session.work.cwd, session.work.trust_as = before.work.cwd, before.work.trust_as
    there = Checkout(
        before.work.checkout, before.work.project, before.work.base, found.branch if found else None
    )
    placement.place(session, there, None, isolate=True, settings=settings, trees=trees)
    assert session.work.worktree
    own = evolve(session.work.worktree, seed_from=before.work.checkout)
    theirs = before.work.worktree or own
    session.work.worktree = evolve(own, source=theirs.source, target=theirs.target, copied=theirs.copied)


def _released(placed: Session, earlier: list[Session]) -> events.Released:
    return events.Released("\n\n".join(each.conversation.last_text or "" for each in earlier), placed)
