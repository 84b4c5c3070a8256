"""Says how each of a plan's tasks stands, and which may begin. It is one pass over the graph."""

from enum import IntEnum

from attrs import frozen

from ..parts.plan import Plan, TaskStatus

# A task with one of these does not go on until somebody sees to it.
STUCK: tuple[TaskStatus, ...] = ("asking", "stopped", "failed")
DONE: tuple[TaskStatus, ...] = ("landed", "skipped")


class _Way(IntEnum):
    """How things stand for whatever follows a task. The worst among its predecessors counts."""

    CLEAR = 0
    PENDING = 1
    BLOCKED = 2


@frozen
class Schedule:
    # By name, each after all that it follows.
    statuses: dict[str, TaskStatus]
    # Those that have not begun, although all that they follow have landed.
    ready: tuple[str, ...]

    def having(self, *statuses: TaskStatus) -> list[str]:
        return [name for name, status in self.statuses.items() if status in statuses]

    @property
    def is_done(self) -> bool:
        return all(status in DONE for status in self.statuses.values())


def schedule_of(plan: Plan) -> Schedule:
    statuses: dict[str, TaskStatus] = {}
    ways: dict[str, _Way] = {}
    ready = []
    for name in plan.outline.order:
        progress = plan.progress.get(name)
        if progress and progress.status != "skipped":
            status = statuses[name] = progress.status
            ways[name] = (
                _Way.CLEAR if status == "landed" else _Way.BLOCKED if status in STUCK else _Way.PENDING
            )
            continue
        way = max(map(ways.__getitem__, plan.outline.tasks[name].after), default=_Way.CLEAR)
        if progress:
            # What follows a skipped task still needs all that came before it.
            statuses[name], ways[name] = "skipped", way
            continue
        statuses[name], ways[name] = "blocked" if way is _Way.BLOCKED else "waiting", max(way, _Way.PENDING)
        if way is _Way.CLEAR:
            ready.append(name)
    return Schedule(statuses, tuple(ready))
