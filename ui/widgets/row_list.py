"""The list of sessions. It draws only the lines in view, however many rows there are."""

import time
from collections.abc import Callable
from datetime import datetime
from itertools import takewhile

import urwid

from ...domain.rows.filters import project_name
from ...domain.rows.groups import GROUP_OF
from ...domain.rows.row import Row
from ...domain.session.state import State
from ...domain.text import age, dollars
from ..session_list import Board, Entry, heading_of
from .lines import Line, canvas, fit, joined, line_width, short_path, width_of
from .theme import SELECTED, STATE_STYLE, icon

_GROUP_STYLE = {title: STATE_STYLE[state] for state, title in GROUP_OF.items()}
_WHEEL = {4: -3, 5: 3}
_LEAST_SUMMARY = 26
# This is more characters than the widest column shows, and few enough to measure at every paint.
_LONGEST_CELL = 200


def _branch(row: Row) -> str:
    return row.worktree.branch.removeprefix("board/") if row.worktree else ""


def change_counts(row: Row) -> Line:
    changes = row.changes
    if not changes or not changes.files:
        return []
    return [("dim", f"{changes.files}f "), ("good", f"+{changes.added}"), ("bad", f" -{changes.removed}")]


def last_active(row: Row) -> str:
    return age(time.time() - datetime.fromisoformat(row.updated_at).timestamp())


# Name, widest, and the order in which they are dropped as the board narrows.
_COLUMNS = (
    ("changes", 16, 2),
    ("agent", 10, 5),
    ("branch", 26, 6),
    ("project", 14, 1),
    ("model", 18, 3),
    ("cost", 7, 4),
    ("age", 4, 0),
)


class RowList(urwid.Widget):
    _sizing = frozenset([urwid.BOX])
    no_cache = ["render"]  # noqa: RUF012

    def __init__(
        self,
        board: Board,
        empty: Callable[[int], list[Line]],
        on_click: Callable[[bool], None],
        active: Callable[[], bool],
    ) -> None:
        super().__init__()
        self._board = board
        self._empty = empty
        self._on_click = on_click
        self._top = 0
        self._lines: list[int | None] = []
        self._drawn: dict[Entry, tuple[object, Line]] = {}
        self.height = 20
        # Whether keys go to the list, which its selection shows.
        self._active = active

    def render(self, size: tuple[int, int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        width, self.height = size
        board, entries = self._board, self._board.entries
        if not entries:
            self._lines = []
            return canvas(self._empty(width), *size)
        self._lines = self._window(entries)
        cells = {
            n: self._cells(board.rows[entries[n].id or ""])
            for n in self._lines
            if n is not None and entries[n].id
        }
        names = [width_of(board.rows[entries[n].id or ""].name[:width]) + 2 * entries[n].depth for n in cells]
        layout = _layout(list(cells.values()), max(names, default=0), width)
        self._drawn = {
            entries[n]: self._cached(n, cells.get(n), layout, width) for n in self._lines if n is not None
        }
        lines = [[] if n is None else self._drawn[entries[n]][1] for n in self._lines]
        if len(self._lines) < len(entries):
            lines = _with_scrollbar(lines, self._top, len(entries))
        return canvas(lines, *size)

    def _window(self, entries: list[Entry]) -> list[int | None]:
        """The entry on each line. Groups are spaced out while everything still fits."""
        if len(entries) + len(self._board.members) - 1 <= self.height:
            self._top = 0
            return [
                each for n, entry in enumerate(entries) for each in ((n,) if entry.id or not n else (None, n))
            ]
        index = self._board.index
        self._top = max(min(self._top, index - 1, len(entries) - self.height), index - self.height + 1, 0)
        return list(range(self._top, min(self._top + self.height, len(entries))))

    def _cells(self, row: Row) -> dict[str, Line]:
        cost = self._board.total_cost(row)
        texts = {
            "agent": row.agent and f"@{row.agent}",
            "branch": _branch(row),
            "project": self._board.grouping != "project" and project_name(row),
            "model": row.model and row.model.rsplit("/", 1)[-1],
            "cost": cost and dollars(cost),
            "age": last_active(row),
        }
        return {"changes": change_counts(row)} | {
            key: [("dim", text[:_LONGEST_CELL])] if text else [] for key, text in texts.items()
        }

    def _cached(
        self, index: int, cells: dict[str, Line] | None, layout: dict[str, int], width: int
    ) -> tuple[object, Line]:
        """Most lines are the same from one paint to the next."""
        board, entry = self._board, self._board.entries[index]
        marked = None if board.marked is None else entry.id in board.marked
        key = (
            board.rows.get(entry.id or ""),
            cells,
            layout,
            width,
            marked,
            board.found,
            index == board.index and (self._active(),),
        )
        drawn = self._drawn.get(entry)
        return (
            drawn
            if entry.id and drawn and drawn[0] == key
            else (key, self._line(index, cells, layout, width))
        )

    def _line(self, index: int, cells: dict[str, Line] | None, layout: dict[str, int], width: int) -> Line:
        board, entry = self._board, self._board.entries[index]
        selected = index == board.index
        line = self._heading(entry.group) if cells is None else self._row(entry, cells, layout)
        line = [
            *fit([("accent" if self._active() else "dim", "▌" if selected else " "), *line], width - 1),
            ("", " "),
        ]
        return [(style + SELECTED, text) for style, text in line] if selected and self._active() else line

    def _heading(self, group: str) -> Line:
        board = self._board
        title = heading_of(board, group)
        style = _GROUP_STYLE.get(title, "title") if board.grouping == "state" else "title"
        where = f"  {short_path(group)}" if title != group else ""
        arrow = "▸ " if group in board.folded and not board.filter_text else "▾ "
        return [("faint", arrow), (style, title), ("dim", f" {len(board.members[group])}{where}")]

    def _row(self, entry: Entry, cells: dict[str, Line], layout: dict[str, int]) -> Line:
        board, row = self._board, self._board.rows[entry.id or ""]
        mark = "  " if board.marked is None else "☑ " if row.id in board.marked else "☐ "
        nesting = "  " * (entry.depth - 1) + "└ " if entry.depth else ""
        name = [("faint", nesting), ("bold" if row.unread else "", row.name)]
        line = [("accent", mark), (STATE_STYLE[row.state], icon(row)), ("", " "), *fit(name, layout["name"])]
        shown = [key for key, _, _ in _COLUMNS if key in layout]
        # The summary runs on through the columns that this row leaves empty.
        empty = list(takewhile(lambda key: not cells[key], shown))
        room = layout["summary"] + sum(layout[key] + 2 for key in empty)
        line += [("", "  "), *fit(self._summary(row), room)]
        for key in shown[len(empty) :]:
            line += [("", "  "), *fit(cells[key], layout[key], right=key in ("cost", "age"))]
        return line

    def _summary(self, row: Row) -> Line:
        if self._board.found:
            return [("", self._board.found[row.id])]
        check = row.check and row.check.status
        style = {State.NEEDS_INPUT: "warn", State.FAILED: "bad"}.get(
            row.state, "" if row.unread or row.mid_run else "dim"
        )
        badges = [
            ("warn", f"{row.pending} unsent")
            if row.pending and (row.last_text or row.pending > 1 or row.state.settled)
            else None,
            ("warn", "overlap") if row.overlaps else None,
            ("good", "check ✓") if check == "passed" else ("bad", "check ✗") if check == "failed" else None,
        ]
        return joined([*badges, (style, row.summary), *(("faint", flag) for flag in row.flags)])

    def mouse_event(self, size: object, event: str, button: int, col: int, row: int, focus: bool) -> bool:
        board = self._board
        if event == "mouse press" and button in _WHEEL:
            self._top += _WHEEL[button]
            board.move(_WHEEL[button])
            self._on_click(False)
        elif (
            event == "mouse press"
            and button == 1
            and row < len(self._lines)
            and (index := self._lines[row]) is not None
        ):
            board.select_at(index)
            if board.cursor and board.cursor.id is None:
                board.fold(board.cursor.group)
            self._on_click(True)
        return True


def _with_scrollbar(lines: list[Line], top: int, total: int) -> list[Line]:
    size = max(len(lines) ** 2 // total, 1)
    start = round(top / (total - len(lines)) * (len(lines) - size))
    bar = [("dim", "┃") if start <= n < start + size else ("faint", "│") for n in range(len(lines))]
    return [[*line[:-1], mark] for line, mark in zip(lines, bar, strict=True)]


def _layout(rows: list[dict[str, Line]], longest_name: int, width: int) -> dict[str, int]:
    layout = {"name": min(max(longest_name, 12), max(width * 3 // 10, 8), 44)}
    # The selection bar, mark, icon and gaps.
    room = width - 9 - layout["name"]
    # A column that says the same on every row is the first to go.
    alike = {
        key for key in ("project", "model") if len(rows) > 1 and all(row[key] == rows[0][key] for row in rows)
    }
    for key, widest, _ in sorted(_COLUMNS, key=lambda column: (column[0] in alike, column[2])):
        size = min(max((line_width(row[key]) for row in rows), default=0), widest, width // 7)
        if (size and room - size - 2 >= max(_LEAST_SUMMARY, width // 3)) or key == "age":
            layout[key] = size
            room -= size + 2
    return layout | {"summary": max(room, 0)}
