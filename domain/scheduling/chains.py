"""Steps that wait for other sessions. Where one will work is settled only when its turn comes."""

from collections.abc import Mapping
from pathlib import PurePath

from attrs import evolve

from ..errors import Refusal
from ..policy import Settings
from ..session import events
from ..session.news_and_mail import forebears, takes_news
from ..session.record import Session, State
from ..session.step import Step
from ..worktree import Checkout
from . import placement

PREVIOUS = "{previous}"
# Linux refuses a variable of 128 KiB.
_VARIABLE_BYTES = 100_000
_STUCK = {
    State.FAILED: "failed. Resume it or reply to it",
    State.STOPPED: "was stopped. Resume it",
    State.NEEDS_INPUT: "needs input",
}


def obstacle(session: Session, sessions: Mapping[str, Session]) -> str | None:
    for earlier_id in session.after if session.deferred else ():
        if (earlier := sessions.get(earlier_id)) is None:
            return f"Waiting for {earlier_id}, which was purged. Delete this step and dispatch it again"
        state = State.NEEDS_INPUT if earlier.awaiting and not earlier.run else earlier.state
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
    children = filter(None, (sessions.get(each) for batch in session.batches.values() for each in batch))
    return takes_news(session) and any(
        child.ending_token not in session.told or (child.run and not is_stuck(child, sessions))
        for child in children
    )


def is_stuck(session: Session, sessions: Mapping[str, Session]) -> bool:
    """It can't start unless someone steps in."""
    earlier = [sessions.get(each) for each in session.after] if session.deferred else []
    return any(
        other is None or is_stuck(other, sessions) or (other.run is None and other.state in _STUCK)
        for other in earlier
    )


def release(
    session: Session, sessions: Mapping[str, Session], settings: Settings, trees: PurePath
) -> events.Released | str:
    """What starts the step, or why it can't start yet."""
    plan, placed = session.deferred, session.draft()
    assert plan
    if reason := obstacle(session, sessions):
        return reason
    earlier = [sessions[each] for each in session.after]
    before = earlier[0]
    if plan.inherit and plan.isolate is None and session.writer and _is_succeeded(before, sessions):
        _branch_off(placed, before, plan.checkout, settings, trees)
        return _released(placed, earlier)
    if plan.inherit and (
        before.worktree or (before.checkout and before.keeps_checkout and not before.archived)
    ):
        placed.cwd, placed.project, placed.checkout, placed.base = (
            before.cwd,
            before.project,
            before.checkout,
            before.base,
        )
        placed.worktree, placed.trust_as, placed.succeeds = before.worktree, before.trust_as, before.id
        placed.inherited_hold = before.keeps_checkout
        holder = placement.holder_of(before.checkout or "", sessions.values())
        # A predecessor that was marked done may have lost the checkout to someone else since.
        if before.worktree or holder is None or holder.id == before.id or holder.succeeds == before.id:
            return _released(placed, earlier)
        placed = session.draft()
    holder = placement.holder_of(plan.checkout.root, sessions.values()) if plan.checkout else None
    try:
        placement.place(placed, plan.checkout, holder, isolate=plan.isolate, settings=settings, trees=trees)
    except Refusal as refusal:
        return str(refusal)
    if placed.worktree and plan.seed:
        placed.worktree = evolve(placed.worktree, seed=plan.seed)
    return _released(placed, earlier)


def _is_succeeded(before: Session, sessions: Mapping[str, Session]) -> bool:
    """Another writing step has taken its place already, and two must not share it."""
    line = forebears(before.id, sessions)
    return before.base is not None and any(
        other.succeeds and other.checkout == before.checkout and other.writer and other.open
        for other in sessions.values()
        if other.id not in line
    )


def _branch_off(
    session: Session, before: Session, found: Checkout | None, settings: Settings, trees: PurePath
) -> None:
    assert before.checkout
    session.cwd, session.trust_as = before.cwd, before.trust_as
    there = Checkout(before.checkout, before.project, before.base, found.branch if found else None)
    placement.place(session, there, None, isolate=True, settings=settings, trees=trees)
    assert session.worktree
    own = evolve(session.worktree, seed_from=before.checkout)
    theirs = before.worktree or own
    session.worktree = evolve(own, source=theirs.source, target=theirs.target, copied=theirs.copied)


def _released(placed: Session, earlier: list[Session]) -> events.Released:
    return events.Released("\n\n".join(each.last_text or "" for each in earlier), placed)


def released(step: Step, event: events.Released) -> None:
    session = step.session = event.placed
    session.deferred = None
    if session.launch.shell:
        session.previous = event.previous.encode(errors="replace")[-_VARIABLE_BYTES:].decode(errors="ignore")
    elif session.outbox and PREVIOUS in (prompt := session.outbox[0]).text:
        # A new id, as the store writes each reply's text once.
        filled = evolve(prompt, id=f"{prompt.id}+", text=prompt.text.replace(PREVIOUS, event.previous))
        session.outbox = (filled, *session.outbox[1:])
