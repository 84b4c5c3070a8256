"""The order in which a plan's tasks have landed."""

from ...errors import Code, Refusal
from ...text import plural
from ..parts.plan import Plan, TaskLanding
from ..record import Session
from .editing import plan_of


def in_landing_order(plan: Plan) -> list[TaskLanding]:
    """Those of one batch are heard of in any order, but each begins at the commit where another ends."""
    following = {each.work.before: each for each in plan.landings}
    ends = {each.work.after for each in plan.landings}
    ordered: dict[TaskLanding, None] = {}
    for first in plan.landings:
        landing = None if first.work.before in ends else first
        while landing and landing not in ordered:
            ordered[landing] = None
            landing = following.get(landing.work.after)
    return list(ordered | dict.fromkeys(plan.landings))


def landing_of(session: Session, number: int) -> TaskLanding:
    landings = in_landing_order(plan_of(session))
    if not 1 <= number <= len(landings):
        raise Refusal(
            f"{session.id} has {plural(len(landings), 'landing')}, so no number {number}.", Code.NOT_FOUND
        )
    return landings[number - 1]
