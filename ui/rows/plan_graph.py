"""Draws a plan's tasks as a graph: a line for each task, with lanes down to those that follow it."""

from collections import Counter
from collections.abc import Sequence

from ...domain.rows.row import TaskView
from ...domain.session.parts.plan import TaskStatus
from ..kit.lines import Line, Span, fit, left_out, width_of

TASK_MARKS: dict[TaskStatus, Span] = {
    "waiting": ("dim", "○"),
    "running": ("accent", "▶"),
    "asking": ("ask", "◆"),
    "stopped": ("warn", "■"),
    "landed": ("good", "✓"),
    "failed": ("bad", "✘"),
    "blocked": ("warn", "○"),
    "skipped": ("faint", "-"),
}
_MOST_DRAWN = 200
_WIDEST_NAME = 30


def graph_lines(tasks: Sequence[TaskView], width: int, *, is_draft: bool = False) -> list[Line]:
    """`tasks` each come after all that they follow. If the lanes would not fit, it names those instead."""
    drawn, direct = tasks[:_MOST_DRAWN], _direct_predecessors(tasks[:_MOST_DRAWN])
    rows = _lanes(drawn, direct)
    lanes_width = max((len(lanes) for _, lanes in rows), default=0)
    if has_no_room := lanes_width > width // 3:
        rows, lanes_width = [(task, [TASK_MARKS[task.status]]) for task in drawn], 1
    name_width = min(max((width_of(task.name) for task in drawn), default=0), _WIDEST_NAME)
    lines = []
    for task, lanes in rows:
        if task is None:
            lines.append(lanes)
            continue
        status = (TASK_MARKS[task.status][0], "" if is_draft else f"{task.status:9}")
        after = (
            f"after {', '.join(direct[task.name])}" if direct[task.name] and (has_no_room or is_draft) else ""
        )
        line = [
            *fit(lanes, lanes_width + 1),
            *fit([("", task.name)], name_width),
            ("", "  "),
            status,
            ("dim", after),
        ]
        lines.append(fit(line, width))
    return lines + [left_out(len(tasks) - _MOST_DRAWN, "more task")] * (len(tasks) > _MOST_DRAWN)


def _direct_predecessors(tasks: Sequence[TaskView]) -> dict[str, list[str]]:
    """Leaves out each predecessor that a task follows through another anyway."""
    earlier: dict[str, set[str]] = {}
    direct = {}
    for task in tasks:
        implied = set[str]().union(*(earlier[name] for name in task.after))
        direct[task.name] = [name for name in task.after if name not in implied]
        earlier[task.name] = implied.union(task.after)
    return direct


def _lanes(tasks: Sequence[TaskView], direct: dict[str, list[str]]) -> list[tuple[TaskView | None, Line]]:
    """Returns each task with its line, a span for each column. A task keeps a lane until its last follower.

    One that follows the task right above it has a line in between, to tell it from one that does not.
    """
    followers = Counter(name for names in direct.values() for name in names)
    lanes: list[str | None] = []
    rows: list[tuple[TaskView | None, Line]] = []
    for task in tasks:
        joining = [lanes.index(name) for name in direct[task.name]]
        followers.subtract(direct[task.name])
        open_lanes = lanes
        lanes = [name if name and followers[name] else None for name in lanes] + [None]
        own = lanes.index(None, max(joining, default=0))
        first = min(joining, default=own)
        if own in joining and rows[-1][0] and rows[-1][0].name == open_lanes[own]:
            marks = " ".join(
                "│" if name and (followers[name] or name in direct[task.name]) else " " for name in open_lanes
            )
            rows.append((None, [("faint", mark) for mark in marks.rstrip()]))
        row: Line = []
        for index, name in enumerate(lanes):
            if index in joining:
                mark = ("├" if name else "╰") if index == first else ("┼" if name else "┴")
            else:
                mark = "│" if name else "─" if first < index < own else " "
            row.append(TASK_MARKS[task.status] if index == own else ("faint", mark))
            row.append(("faint", "─" if first <= index < own else " "))
        while row[-1][1] == " ":
            row.pop()
        rows.append((task, row))
        lanes[own] = task.name
    return rows
