"""Lends each task of a spread plan a share of the plan's budget, for as long as it is on another machine.

The share counts as spent until the task is back, and the task waits once it has used that up. So the budget
holds whether or not the two are linked.
"""

from attrs import evolve, frozen

from ..inputs import Event, Stored, handles
from ..parts.budget import Cost
from ..transition import Transition
from .editing import plan_of


@frozen
class TaskMoves(Event):
    """A task that has cost so much is leaving the hub, or else is back there or lost."""

    task: str
    total: Cost
    is_leaving: bool


@handles(Stored.OR_REFUSED)
def task_moves(transition: Transition, event: TaskMoves) -> None:
    plan = transition.session
    others = {task: most for task, most in plan.budget.allowances.items() if task != event.task}
    children = plan.budget.children | {event.task: event.total}
    plan.budget = budget = evolve(plan.budget, children=children, allowances=others)
    if event.is_leaving and plan.launch.budget is not None:
        # One share is left for whatever begins meanwhile.
        shares = max(plan_of(plan).schedule.count("running") - len(others), 1) + 1
        share = max(plan.launch.budget - budget.committed, 0) / shares
        plan.budget = evolve(budget, allowances=others | {event.task: event.total.dollars + share})
