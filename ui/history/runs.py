"""A session's runs, with the diff of the selected one beneath them."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime

import urwid

from ...domain.rows.row import Row
from ...domain.session.state import State
from ...domain.text import age, dollars, duration, plural
from ...protocol.sessions import ListRuns, RunJson
from ...protocol.transport.async_client import Update
from ..context.board import Board
from ..kit.dialogs import confirm
from ..kit.lines import ClickableLines, Line, Span, fit, indented, joined, line_width, paragraph, rule
from ..kit.navigation import View
from ..kit.theme import ICONS, STATE_STYLE, as_selected
from ..review.actions import open_review
from ..review.work import Subject
from .preview import DiffPreview


class HistoryView(View):
    context = "history"

    def __init__(self, board: Board, row: Row, *, fork: Callable[[Row, int], None]) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._row = row
        self._fork = fork
        # This is None until the supervisor has answered.
        self._runs: list[RunJson] | None = None
        # These are the indexes of the selected run, and of the first one in view.
        self._index = self._top = 0
        self._preview = DiffPreview(board.requests)
        self.widget = urwid.Frame(self._preview.widget, header=ClickableLines(self._draw, self._click))
        board.requests.spawn(self._load)

    async def _load(self) -> None:
        runs = await self._board.requests.ask(ListRuns(self._row.id))
        was_at_latest = self._index >= len(self._runs or ()) - 1
        self._runs = runs
        self._select(len(runs) - 1 if was_at_latest else self._index)

    def _select(self, index: int) -> None:
        if self._runs and self in self.navigator.views:
            self._index = min(max(index, 0), len(self._runs) - 1)
            self._preview.show(Subject(self._row, self._runs[self._index]["run"]))

    def after_update(self, update: Update) -> None:
        before, self._row = self._row, self._board.sessions.rows.get(self._row.id, self._row)
        # A follow-up ends a run without a change of state.
        if (before.state, before.pending) != (self._row.state, self._row.pending):
            self._board.requests.spawn(self._load)

    def after_close(self) -> None:
        self._preview.close()

    @property
    def _runs_shown(self) -> int:
        return max(self.navigator.height // 4, 2)

    def _draw(self, width: int) -> list[Line]:
        runs, row, count = self._runs, self._row, self._runs_shown
        title: Line = [("title", "History"), ("faint", " · "), ("bold", row.name)]
        if not runs:
            why = "Reading its history…" if runs is None else "No run has ended yet."
            return [rule(title, width, "accent"), [], [("dim", f" {why}")]]
        run = runs[self._index]
        self._top = max(min(self._top, self._index, len(runs) - count), self._index - count + 1, 0)
        totals = [
            ("accent", "running") if row.mid_run else None,
            ("dim", plural(len(runs), "run")),
            ("dim", dollars(sum(each["cost"] for each in runs))),
        ]
        table = run_table(runs[self._top : self._top + count], run, width)
        scope: Line = [("title", f"Run {run['run']}"), ("dim", f" of {len(runs)}")]
        is_cut = all(text != run["asked"] for _, text in table[1 + self._index - self._top])
        asked = paragraph("dim", run["asked"], width - 2) if is_cut else []
        return [
            rule(title, width, "accent", joined(totals)),
            *table,
            rule(joined([scope, ending_of(run)]), width),
            *indented(asked, ("", " ")),
        ]

    def _click(self, _column: int, line: int) -> None:
        if 2 <= line < 2 + min(self._runs_shown, len(self._runs or ())):
            self._select(self._top + line - 2)

    def act(self, action: str) -> bool:
        moves = {"up": self._index - 1, "down": self._index + 1, "top": 0, "bottom": len(self._runs or ())}
        if action in moves:
            self._select(moves[action])
            return True
        return self._preview.move(action) or super().act(action)

    def do_diff(self) -> None:
        if self._runs:
            open_review(self._board, self._row, self._runs[self._index]["run"])

    def do_fork(self) -> None:
        if not self._runs:
            return
        number = self._runs[self._index]["run"]

        def fork() -> None:
            self.close()
            self._fork(self._row, number)

        text = (
            f"A new row gets the files and the conversation as they were after run {number}. "
            "This session stays as it is."
        )
        confirm(self.navigator, f"Go back to run {number}", text, "Fork from there", fork)


_CHECKS: dict[str | None, Line] = {"passed": [("good", "✓ passed")], "failed": [("bad", "✗ failed")]}
_ENDINGS = {State.FAILED: "failed", State.STOPPED: "was stopped", State.NEEDS_INPUT: "ended on a question"}
# As the screen narrows, columns go in this order.
_EXPENDABLE = ("Model", "Ended", "Time", "Cost")
_RIGHT_ALIGNED = ("Cost", "Time", "Ended")
_NARROWEST_ASKED, _WIDEST_ASKED = 28, 110
_GAP = ("", "  ")


def size_of(files: int, added: int, removed: int) -> Line:
    if not files:
        return [("dim", "no changes")]
    return [("", f"{plural(files, 'file')} "), ("good", f"+{added}"), ("bad", f" -{removed}")]


def run_table(runs: Sequence[RunJson], selected: RunJson, width: int) -> list[Line]:
    """Returns a line of headings, and a line for each run."""
    cells = [_cells(run) for run in runs]
    widths = {
        name: max(len(name), *(line_width(each[name]) for each in cells))
        for name in cells[0]
        if any(each[name] for each in cells)
    }
    digits = len(str(runs[-1]["run"]))

    def room_for_asked() -> int:
        return width - digits - 5 - sum(size + 2 for size in widths.values())

    for name in _EXPENDABLE:
        if room_for_asked() < _NARROWEST_ASKED * (2 if name == "Model" else 1):
            widths.pop(name, None)

    def line(number: str, asked: Line, columns: dict[str, Line]) -> Line:
        drawn = [
            ("dim", f" {number:>{digits}}"),
            _GAP,
            *fit(asked, min(max(room_for_asked(), 0), _WIDEST_ASKED)),
        ]
        for name, size in widths.items():
            drawn += [_GAP, *fit(columns[name], size, right=name in _RIGHT_ALIGNED)]
        return drawn

    lines = [[("", " "), *line("#", [("dim", "  Asked")], {name: [("dim", name)] for name in widths})]]
    for run, columns in zip(runs, cells, strict=True):
        drawn = line(str(run["run"]), _asked(run), columns)
        lines.append(
            as_selected(fit([("accent", "▌"), *drawn], width)) if run is selected else [("", " "), *drawn]
        )
    return lines


def ending_of(run: RunJson) -> Span | None:
    """Returns how a run ended, unless it simply finished."""
    state = State(run["state"])
    return (STATE_STYLE[state], _ENDINGS[state]) if state in _ENDINGS else None


def _asked(run: RunJson) -> Line:
    state = State(run["state"])
    return [(STATE_STYLE[state], f"{ICONS[state][0]} "), ("", run["asked"])]


def _cells(run: RunJson) -> dict[str, Line]:
    changes = run["changes"]
    files = size_of(changes["files"], changes["added"], changes["removed"]) if changes else []
    ago = age(time.time() - datetime.fromisoformat(run["ended_at"]).timestamp())
    return {
        "Files": [("warn", "not recorded")] if run["error"] else files,
        "Check": _CHECKS.get(run["check"], []),
        "Model": [("dim", run["model"].rpartition("/")[2][:24])] if run["model"] else [],
        "Cost": [("", dollars(run["cost"]))],
        "Time": [("", duration(run["seconds"]))],
        "Ended": [("dim", ago if ago == "now" else f"{ago} ago")],
    }
