"""The list of sessions. It draws only the lines in view, however many rows there are."""

import time
from collections.abc import Callable
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

import urwid

from ...domain.rows.badges import badges_of
from ...domain.rows.filters import project_name
from ...domain.rows.groups import GROUP_OF, PULL_REQUESTS, READY
from ...domain.rows.row import Row
from ...domain.session.state import State
from ...domain.text import age, dollars, one_line
from ..context.session_list import Entry, SessionList
from ..context.session_names import with_names
from ..kit.lines import Line, Span, canvas, fit, indented, joined, line_width, short_path, width_of, wrap
from ..kit.pager import WHEEL_LINES
from ..kit.theme import READY_STYLE, STATE_STYLE, as_selected, icon
from ..rows import landing_lines
from ..rows.details import change_counts


class _Column(NamedTuple):
    name: str
    widest: int
    # As the board narrows, the column with the highest number goes first.
    expendability: int
    right_aligned: bool = False


# These follow the name and the summary, from left to right.
_COLUMNS = (
    _Column("branch", 26, 6),
    _Column("changes", 16, 2),
    _Column("agent", 10, 5),
    _Column("project", 14, 1),
    _Column("machine", 12, 0),
    _Column("model", 18, 3),
    _Column("cost", 7, 4, right_aligned=True),
    _Column("age", 4, 0, right_aligned=True),
)
_GAP = 2
# The selection bar, the mark, the icon, the scrollbar and their gaps take this many columns.
_MARGINS = 9
_NARROWEST_SUMMARY = 32
# This is more characters than the widest column shows, and few enough to measure at every paint.
_LONGEST_CELL = 200
_GROUP_STYLES = {title: STATE_STYLE[state] for state, title in GROUP_OF.items()} | {
    READY: READY_STYLE,
    PULL_REQUESTS: "accent",
}
_WELCOME: Line = [
    ("bold", "No sessions yet.\n\n"),
    (
        "",
        "Type a task below and press Enter twice. Pi works on it in the background, "
        "even after you close the board. For example:\n\n",
    ),
    ("code", "    Find out why the tests are slow\n    Add a --verbose flag, with a test"),
]

# These two go by the names of the columns.
_Cells = dict[str, Line]
_Widths = dict[str, int]


class _Drawn(NamedTuple):
    # The line is good for as long as this stays the same.
    appearance: object
    line: Line


class RowList(urwid.Widget):
    _sizing = frozenset([urwid.BOX])
    no_cache = ["render"]  # noqa: RUF012

    def __init__(
        self, sessions: SessionList, *, on_mouse: Callable[[bool], None], has_keys: Callable[[], bool]
    ) -> None:
        """`on_mouse` is told that the mouse moved the selection, with True for a click.

        The selection is bright only while `has_keys` says that keys go to the list.
        """
        super().__init__()
        self._sessions = sessions
        self._on_mouse = on_mouse
        self._has_keys = has_keys
        self.height = 20
        self._top = 0
        # This has the index of the entry on each line of the screen, or None for a blank line.
        self._on_screen: list[int | None] = []
        self._drawn: dict[Entry, _Drawn] = {}

    def render(self, size: tuple[int, int], focus: bool = False) -> urwid.Canvas:  # type: ignore[override]
        width, self.height = size
        entries = self._sessions.entries
        if not entries:
            self._on_screen = []
            return canvas(self._why_empty(width), *size)
        self._on_screen = self._scroll_to_selection(entries)
        self._draw_entries([entries[index] for index in self._on_screen if index is not None], width)
        lines = [[] if index is None else self._drawn[entries[index]].line for index in self._on_screen]
        if len(lines) < len(entries):
            lines = _with_scrollbar(lines, self._top, len(entries))
        return canvas(lines, *size)

    def _why_empty(self, width: int) -> list[Line]:
        if not self._sessions.loaded:
            return [[("dim", "  Connecting…")]]
        if self._sessions.rows:
            return [[("dim", "  No session matches. Esc clears the filter.")]]
        return [[], *indented(wrap(_WELCOME, min(width - 4, 72)), ("", "  "))]

    def _scroll_to_selection(self, entries: list[Entry]) -> list[int | None]:
        """Returns what goes on each line. Groups have blank lines between them while everything fits."""
        if len(entries) + len(self._sessions.groups) - 1 <= self.height:
            self._top = 0
            spaced: list[int | None] = []
            for index, entry in enumerate(entries):
                if entry.id is None and spaced:
                    spaced.append(None)
                spaced.append(index)
            return spaced
        selected = self._sessions.cursor_index
        # The line above the selection stays in view too, as it may be its heading.
        self._top = min(self._top, selected - 1, len(entries) - self.height)
        self._top = max(self._top, selected - self.height + 1, 0)
        return list(range(self._top, min(self._top + self.height, len(entries))))

    def _draw_entries(self, entries: list[Entry], width: int) -> None:
        """Brings `_drawn` up to date. Most lines are the same from one paint to the next, and are kept."""
        sessions = self._sessions
        rows = {entry: with_names(sessions.rows[entry.id], sessions.names) for entry in entries if entry.id}
        cells = {entry: self._cells(row) for entry, row in rows.items()}
        name_widths = [
            width_of(row.name[:width]) + 2 * (entry.depth + row.is_started_plan)
            for entry, row in rows.items()
        ]
        widths = _column_widths(list(cells.values()), max(name_widths, default=0), width)
        cursor, has_keys = sessions.cursor, self._has_keys()
        earlier, self._drawn = self._drawn, {}
        for entry in entries:
            selected = entry == cursor
            if entry.id is None:
                line = _with_selection_bar(self._heading(entry.group), width, selected, has_keys)
                self._drawn[entry] = _Drawn(None, line)
                continue
            is_folded = sessions.is_folded_plan(rows[entry])
            content = (rows[entry], cells[entry], self._mark(entry.id), sessions.search_hits, is_folded)
            appearance = (content, widths, width, selected, selected and has_keys)
            drawn = earlier.get(entry)
            if drawn is None or drawn.appearance != appearance:
                line = self._session_line(rows[entry], entry.depth, cells[entry], widths)
                drawn = _Drawn(appearance, _with_selection_bar(line, width, selected, has_keys))
            self._drawn[entry] = drawn

    def _cells(self, row: Row) -> _Cells:
        cost = self._sessions.total_cost(row)
        idle_seconds = time.time() - datetime.fromisoformat(row.updated_at).timestamp()
        texts = {
            "agent": f"@{row.agent}" if row.agent else "",
            "branch": row.worktree.branch.removeprefix("board/") if row.worktree else "",
            "project": "" if self._sessions.grouping == "project" else project_name(row),
            "machine": row.machine or "",
            "model": row.model.rsplit("/", 1)[-1] if row.model else "",
            "cost": dollars(cost) if cost else "",
            "age": age(idle_seconds),
        }
        cells = {name: [("dim", text[:_LONGEST_CELL])] if text else [] for name, text in texts.items()}
        return cells | {"changes": change_counts(row)}

    def _mark(self, session_id: str) -> Span:
        marked = self._sessions.marked
        if marked is None:
            return "", "  "
        return ("title", "☑ ") if session_id in marked else ("faint", "☐ ")

    def _heading(self, group: str) -> Line:
        sessions = self._sessions
        title = sessions.heading(group)
        style = _GROUP_STYLES.get(title, "title") if sessions.grouping == "state" else "title"
        where = f"  {short_path(group)}" if title != group else ""
        arrow = "▸ " if sessions.is_folded(group) else "▾ "
        return [("faint", arrow), (style, title), ("dim", f" {sessions.count_in(group)}{where}")]

    def _session_line(self, row: Row, depth: int, cells: _Cells, widths: _Widths) -> Line:
        nesting = "  " * (depth - 1) + "└ " if depth else ""
        if row.is_started_plan:
            nesting += "▸ " if self._sessions.is_folded_plan(row) else "▾ "
        name = fit([("faint", nesting), ("bold" if row.unread else "", row.name)], widths["name"])
        line = [self._mark(row.id), (STATE_STYLE[row.state], icon(row)), ("", " "), *name]
        columns = [column for column in _COLUMNS if column.name in widths]
        summary = self._summary(row)
        if row.attempt and width_of(row.name) > widths["name"]:
            # Only the end of their names tells rivals apart.
            summary = joined([("code", one_line(row.attempt.label, widths["summary"] // 2 + 1)), summary])
        # The branch gives way to a summary that needs its room.
        if sum(width_of(text[:_LONGEST_CELL]) for _, text in summary) > widths["summary"]:
            cells = cells | {"branch": []}
        # The summary runs on through the columns that this row leaves empty.
        empty = list(takewhile(lambda column: not cells[column.name], columns))
        summary_width = widths["summary"] + sum(widths[column.name] + _GAP for column in empty)
        gap = ("", " " * _GAP)
        line += [gap, *fit(summary, summary_width)]
        for column in columns[len(empty) :]:
            line += [gap, *fit(cells[column.name], widths[column.name], right=column.right_aligned)]
        return line

    def _summary(self, row: Row) -> Line:
        hits = self._sessions.search_hits
        if hits and row.id in hits:
            return [("", hits[row.id])]
        usual_style = "" if row.unread or row.mid_run else "dim"
        style = {State.NEEDS_INPUT: "warn", State.FAILED: "bad"}.get(row.state, usual_style)
        summary = landing_lines.latest_news(row) or row.summary
        return joined([*badges_of(row), (style, summary), *(("faint", flag) for flag in row.flags)])

    def mouse_event(self, size: object, event: str, button: int, col: int, row: int, focus: bool) -> bool:
        if event == "mouse press" and button in WHEEL_LINES:
            self._top += WHEEL_LINES[button]
            self._sessions.move(WHEEL_LINES[button])
            self._on_mouse(False)
        elif event == "mouse press" and button == 1:
            self._click(row)
        return True

    def _click(self, screen_line: int) -> None:
        index = self._on_screen[screen_line] if screen_line < len(self._on_screen) else None
        if index is None:
            return
        self._sessions.select_at(index)
        cursor = self._sessions.cursor
        if cursor and cursor.id is None:
            self._sessions.toggle_fold(cursor.group)
        self._on_mouse(True)


def _with_selection_bar(line: Line, width: int, selected: bool, has_keys: bool) -> Line:
    """Fits a line between the selection bar and a last span, which the scrollbar may replace."""
    bar = ("accent" if has_keys else "dim", "▌" if selected else " ")
    line = [*fit([bar, *line], width - 1), ("", " ")]
    return as_selected(line) if selected and has_keys else line


def _with_scrollbar(lines: list[Line], top: int, total: int) -> list[Line]:
    height = len(lines)
    thumb_size = max(height**2 // total, 1)
    thumb_start = round(top / (total - height) * (height - thumb_size))
    thumb = range(thumb_start, thumb_start + thumb_size)
    return [[*line[:-1], ("dim", "┃") if n in thumb else ("faint", "│")] for n, line in enumerate(lines)]


def _column_widths(rows: list[_Cells], longest_name: int, width: int) -> _Widths:
    """Shares out the width among the name, the summary, and those other columns that there is room for."""
    widths = {"name": min(max(longest_name, 12), max(width * 3 // 10, 8), 44)}
    room = width - _MARGINS - widths["name"]
    least_summary = max(_NARROWEST_SUMMARY, width // 3)

    def says_the_same_on_every_row(column: _Column) -> bool:
        if column.name not in ("project", "model") or len(rows) < 2:
            return False
        # A session has no model until its Pi has started.
        known = [row[column.name] for row in rows if line_width(row[column.name])]
        return all(cell == known[0] for cell in known)

    for column in sorted(_COLUMNS, key=lambda each: (says_the_same_on_every_row(each), each.expendability)):
        widest_cell = max((line_width(row[column.name]) for row in rows), default=0)
        size = min(widest_cell, column.widest, width // 7)
        # A column that tells no row from another is only worth the room that a long summary leaves.
        summary_needs = (
            max(least_summary, width // 2) if says_the_same_on_every_row(column) else least_summary
        )
        fits = size > 0 and room - size - _GAP >= summary_needs
        if column.name == "branch" and size < min(widest_cell, column.widest):
            continue  # Its start only repeats the name.
        if fits or column.name == "age" or (size and column.name == "machine"):
            widths[column.name] = size
            room -= size + _GAP
    return widths | {"summary": max(room, 0)}
