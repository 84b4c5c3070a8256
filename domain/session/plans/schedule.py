"""Works out how each of a plan's tasks stands, and which may begin.

A change is passed down the graph only as far as it makes a difference, so it costs no more in a large plan.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping

from attrs import evolve

from ...plan_file import Outline
from ..parts.plan import Plan, Schedule, TaskProgress, TaskStatus

# A task with one of these does not go on until somebody sees to it.
STUCK: tuple[TaskStatus, ...] = ("asking", "stopped", "failed")
DONE: tuple[TaskStatus, ...] = ("landed", "skipped")


def with_outline(plan: Plan, outline: Outline) -> Plan:
    progress = {name: each for name, each in plan.progress.items() if name in outline.tasks}
    return _rescheduled(evolve(plan, outline=outline, progress=progress, schedule=Schedule()), outline.tasks)


def with_progress(plan: Plan, changes: Mapping[str, TaskProgress | None]) -> Plan:
    """None makes a task one that has not begun."""
    progress = dict(plan.progress)
    for name, each in changes.items():
        if each:
            progress[name] = each
        else:
            progress.pop(name, None)
    return _rescheduled(evolve(plan, progress=progress), changes)


def _rescheduled(plan: Plan, changed: Iterable[str]) -> Plan:
    outline, before = plan.outline, plan.schedule
    statuses, counts, holding_up = dict(before.statuses), Counter(before.counts), dict(before.holding_up)
    ready, paused = dict.fromkeys(before.ready), dict.fromkeys(before.paused)
    due = sorted(queued := {outline.places[name] for name in changed})
    while due:
        name = outline.order[heapq.heappop(due)]
        progress = plan.progress.get(name)
        status, holds_up = _standing(progress, outline.tasks[name].after, holding_up)
        counts.subtract([statuses[name]] if name in statuses else [])
        statuses[name] = status
        counts[status] += 1
        is_free = progress is None and holding_up.keys().isdisjoint(outline.tasks[name].after)
        for names, is_among in ((ready, is_free), (paused, progress and status == "waiting")):
            if is_among:
                names[name] = None
            else:
                names.pop(name, None)
        if holds_up != holding_up.pop(name, None):
            for place in {outline.places[each] for each in outline.followers[name]} - queued:
                queued.add(place)
                heapq.heappush(due, place)
        if holds_up is not None:
            holding_up[name] = holds_up
    return evolve(plan, schedule=Schedule(statuses, dict(counts), holding_up, tuple(ready), tuple(paused)))


def _standing(
    progress: TaskProgress | None, after: tuple[str, ...], holding_up: Mapping[str, bool]
) -> tuple[TaskStatus, bool | None]:
    """Returns a task's status, and its entry for `holding_up`, which is None if its followers may go on."""
    if progress and progress.status != "skipped":
        return progress.status, None if progress.status == "landed" else progress.status in STUCK
    worst = max((holding_up[each] for each in after if each in holding_up), default=None)
    if progress:
        # What follows a skipped task still needs all that came before it.
        return "skipped", worst
    return "blocked" if worst else "waiting", bool(worst)
