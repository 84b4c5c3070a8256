"""Draws the attempts at a task side by side, a column each."""

from collections.abc import Callable, Sequence

from ...domain.rows.badges import is_merged
from ...domain.rows.row import Row
from ...domain.session.state import State
from ...domain.text import dollars, duration
from ..widgets.lines import Line, fit, line_width
from ..widgets.row_list import change_counts
from ..widgets.theme import ICONS, STATE_STYLE, as_selected
from .run_table import size_of

_LABELS = ("", "State", "Check", "Size", "Cost", "Time")
_LABELS_WIDTH = 7
_NARROWEST, _WIDEST = 18, 36
_STATES = {State.IDLE: "finished", State.NEEDS_INPUT: "needs input", State.COMPLETED: "done"}
_CHECKS = {
    "passed": ("good", "✓ passed"),
    "failed": ("bad", "✗ failed"),
    "running": ("accent", "checking"),
    "pending": ("dim", "not run"),
}


def model_label(row: Row) -> str:
    return row.attempt.label if row.attempt else row.name


class AttemptTable:
    """If the columns don't all fit, it shows those around the selected one."""

    def __init__(self) -> None:
        self._first = 0
        self._column_width = _NARROWEST

    def index_at(self, column: int) -> int:
        """Returns the index of the attempt that was last drawn at a column of the screen."""
        return self._first + max(column - _LABELS_WIDTH, 0) // self._column_width

    def lines(self, rows: Sequence[Row], selected: int, width: int) -> list[Line]:
        room = width - _LABELS_WIDTH - 1
        count = min(max(room // _NARROWEST, 1), len(rows))
        self._column_width = max(min(room // count, _WIDEST), 1)
        self._first = max(min(self._first, selected, len(rows) - count), selected - count + 1)
        lines: list[Line] = [fit([("dim", f" {label}")], _LABELS_WIDTH) for label in _LABELS]
        for index in range(self._first, self._first + count):
            is_selected = index == selected
            for line, cell in zip(lines, _cells(rows[index], rows, self._column_width - 3), strict=True):
                bar = ("accent", "▌ ") if is_selected else ("faint", "│ ")
                drawn = [*fit([bar, *cell], self._column_width - 1), ("", " ")]
                line += as_selected(drawn) if is_selected else drawn
        if self._first:
            lines[0][:2] = fit([("accent", f"‹ {self._first} ")], _LABELS_WIDTH, right=True)
        if self._first + count < len(rows):
            lines[0].append(("accent", "›"))
        return lines


def _cells(row: Row, rows: Sequence[Row], width: int) -> list[Line]:
    changes = row.changes
    size = size_of(changes.files, changes.added, changes.removed) if changes else [("dim", "…")]
    state = "merged" if is_merged(row) else _STATES.get(row.state, str(row.state))
    conflicts: Line = [("faint", " · "), ("bad", "conflicts")] if row.conflicts else []
    cost_remark = _remark_if_least(row, rows, lambda each: round(each.usage.cost, 2), "cheapest")
    time_remark = _remark_if_least(row, rows, lambda each: round(_seconds(each)), "quickest")
    return [
        [("bold", model_label(row))],
        [(STATE_STYLE[row.state], f"{ICONS[row.state][0]} {state}"), *conflicts],
        [_CHECKS[row.check.status] if row.check else ("dim", "none")],
        size if line_width(size) <= width else change_counts(row),
        [("", dollars(row.usage.cost)), *cost_remark],
        [("dim", "…")] if row.mid_run else [("", duration(_seconds(row))), *time_remark],
    ]


def _seconds(row: Row) -> float:
    return row.attempt.seconds if row.attempt else 0.0


def _remark_if_least(row: Row, rows: Sequence[Row], measure: Callable[[Row], float], word: str) -> Line:
    """An attempt that gave up early is always cheap, and earns no remark for that."""
    others = [other for other in rows if other is not row]
    if not others or not _has_done_the_work(row) or any(other.mid_run for other in others):
        return []
    return [("good", f"  {word}")] if measure(row) < min(map(measure, others)) else []


def _has_done_the_work(row: Row) -> bool:
    return row.state in (State.IDLE, State.COMPLETED) and bool(row.changes and row.changes.files)
