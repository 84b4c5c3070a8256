"""The attempts at one task side by side, with the diff of the selected one beneath them."""

from collections.abc import Callable, Mapping, Sequence

import trio
import urwid

from ...domain.rows.badges import is_merged
from ...domain.rows.row import Row
from ...domain.scheduling.attempts import without_label
from ...domain.session.commands import Rename, Restore
from ...domain.session.state import State
from ...domain.text import dollars, duration, error_gist, one_line, plural
from ...protocol.sessions import Act, PickAttempt
from ...protocol.transport.async_client import Update
from ..context.board import Board
from ..context.commands import named
from ..kit.dialogs import confirm
from ..kit.lines import ClickableLines, Line, fit, indented, joined, line_width, paragraph, rule
from ..kit.navigation import View
from ..kit.theme import ICONS, STATE_STYLE, as_selected
from ..review.actions import open_review
from ..review.work import Subject
from ..rows.details import change_counts
from .preview import DiffPreview
from .runs import size_of

# On a screen of this many lines, an attempt's own account gets a further line.
_TALL = 36


def attempts_with(row: Row, rows: Mapping[str, Row]) -> list[Row]:
    """Returns a row and those of its rivals that are on the board, in the order of their models."""
    ids = (row.id, *(row.attempt.rivals if row.attempt else ()))
    found = [rows[each] for each in ids if each in rows]
    return sorted(found, key=lambda each: each.attempt.number if each.attempt else 0)


class AttemptsView(View):
    context = "attempts"

    def __init__(self, board: Board, row: Row) -> None:
        self._board = board
        super().__init__(board.navigator)
        self._table = AttemptTable()
        self._preview = DiffPreview(board.requests)
        self._attempts = attempts_with(row, board.sessions.rows)
        self._select(row)
        self.widget = urwid.Frame(self._preview.widget, header=ClickableLines(self._draw, self._click))

    def _select(self, row: Row) -> None:
        self._row = row
        self._preview.show(Subject(row), version=(row.changes, row.mid_run))

    @property
    def _index(self) -> int:
        return [each.id for each in self._attempts].index(self._row.id)

    def after_update(self, update: Update) -> None:
        if attempts := attempts_with(self._row, self._board.sessions.rows):
            self._attempts = attempts
            self._select(self._board.sessions.rows.get(self._row.id, attempts[0]))
        else:
            self.close()

    def after_close(self) -> None:
        self._preview.close()

    def _draw(self, width: int) -> list[Line]:
        attempts, row = self._attempts, self._row
        task = without_label(row.name, row.attempt.label if row.attempt else "")
        title: Line = [
            ("title", plural(len(attempts), "attempt")),
            ("faint", " · "),
            ("bold", task),
        ]
        running = sum(each.mid_run for each in attempts)
        totals = [
            ("accent", f"{running} running") if running else None,
            ("dim", f"{dollars(sum(each.usage.cost for each in attempts))} in all"),
        ]
        return [
            rule(title, width, "accent", joined(totals)),
            *self._table.lines(attempts, self._index, width),
            rule([("title", model_label(row)), ("dim", f" · {self._index + 1} of {len(attempts)}")], width),
            *indented(self._account(width - 2), ("", " ")),
        ]

    def _account(self, width: int) -> list[Line]:
        """Returns the attempt's own account. Its height is fixed, so that flipping moves nothing."""
        row, height = self._row, 3 if self.navigator.height >= _TALL else 2
        latest = row.question or (None if row.mid_run else row.last_text) or row.summary
        text = error_gist(row.error) if row.error else latest
        plain = one_line(text, width * (height + 1)).replace("**", "").replace("`", "")
        lines = [*paragraph("bad" if row.error else "", plain, width), *([[]] * height)]
        overflow = [("", " "), *lines[height]] if lines[height] else []
        return [*lines[: height - 1], fit([*lines[height - 1], *overflow], width)]

    def _click(self, column: int, _line: int) -> None:
        self._select(self._attempts[min(self._table.index_at(column), len(self._attempts) - 1)])

    def act(self, action: str) -> bool:
        if action == "reply":
            self.close()
            return self._board.home.act_on(self._row, action)
        return self._preview.move(action) or super().act(action)

    def do_next(self) -> None:
        self._select(self._attempts[(self._index + 1) % len(self._attempts)])

    def do_previous(self) -> None:
        self._select(self._attempts[self._index - 1])

    def do_diff(self) -> None:
        open_review(self._board, self._row)

    def do_pick(self) -> None:
        row = self._row
        rivals = [each for each in self._attempts if each.id != row.id]

        def pick() -> None:
            self.close()
            _pick(self._board, row)

        stops = " and stops those that are running" if any(each.mid_run for each in rivals) else ""
        names = ", ".join(map(model_label, rivals)) or "its rivals"
        text = f"This archives {names}{stops}. Their work stays until a purge, and nothing is merged yet."
        confirm(self.navigator, f"Keep {model_label(row)}", text, "Pick it", pick)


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


def _pick(board: Board, row: Row) -> None:
    """Keeps one attempt and archives its rivals."""
    ids = row.attempt.rivals if row.attempt else ()
    rivals = [board.sessions.rows[each] for each in ids if each in board.sessions.rows]
    answered = trio.Event()

    async def send() -> None:
        try:
            await board.requests.ask(PickAttempt(row.id))
        finally:
            answered.set()
        board.sessions.select(row.id)
        archived = plural(len(rivals), "rival")
        board.status.say(f"Kept {named([row])} and archived {archived}. {board.key('undo')} undoes it.")

    async def reverse() -> str:
        await answered.wait()
        await board.requests.ask(Act(row.id, Rename(row.name)))
        return await board.commands.send_to_each(rivals, Restore(), lambda who: f"Restored {who}.", [])

    board.undo.record(reverse)
    board.requests.spawn(send)
