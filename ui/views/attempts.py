"""The attempts at one task side by side, with the diff of the selected one beneath them."""

from collections.abc import Callable, Mapping

import urwid

from ...domain.rows.row import Row
from ...domain.scheduling.attempts import without_label
from ...domain.text import dollars, error_gist, one_line, plural
from ...protocol.transport.async_client import Update
from ..history.attempt_table import AttemptTable, model_label
from ..history.preview import DiffPreview
from ..navigation import Navigator, View
from ..requests import Requests
from ..review.subject import Subject
from ..widgets.dialogs import confirm
from ..widgets.lines import ClickableLines, Line, fit, indented, joined, paragraph, rule

# On a screen of this many lines, an attempt's own account gets a further line.
_TALL = 36


def attempts_with(row: Row, rows: Mapping[str, Row]) -> list[Row]:
    """Returns a row and those of its rivals that are on the board, in the order of their models."""
    ids = (row.id, *(row.attempt.rivals if row.attempt else ()))
    found = [rows[each] for each in ids if each in rows]
    return sorted(found, key=lambda each: each.attempt.number if each.attempt else 0)


class AttemptsView(View):
    context = "attempts"

    def __init__(
        self,
        navigator: Navigator,
        row: Row,
        rows: Mapping[str, Row],
        requests: Requests,
        *,
        open_review: Callable[[Subject], None],
        pick: Callable[[Row], None],
        act_in_list: Callable[[Row, str], bool],
    ) -> None:
        super().__init__(navigator)
        self._rows = rows
        self._open_review = open_review
        self._pick = pick
        self._act_in_list = act_in_list
        self._table = AttemptTable()
        self._preview = DiffPreview(requests)
        self._attempts = attempts_with(row, rows)
        self._select(row)
        self.widget = urwid.Frame(self._preview.widget, header=ClickableLines(self._draw, self._click))

    def _select(self, row: Row) -> None:
        self._row = row
        self._preview.show(Subject(row), version=(row.changes, row.mid_run))

    @property
    def _index(self) -> int:
        return [each.id for each in self._attempts].index(self._row.id)

    def after_update(self, update: Update) -> None:
        if attempts := attempts_with(self._row, self._rows):
            self._attempts = attempts
            self._select(self._rows.get(self._row.id, attempts[0]))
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
            return self._act_in_list(self._row, action)
        return self._preview.move(action) or super().act(action)

    def do_next(self) -> None:
        self._select(self._attempts[(self._index + 1) % len(self._attempts)])

    def do_previous(self) -> None:
        self._select(self._attempts[self._index - 1])

    def do_diff(self) -> None:
        self._open_review(Subject(self._row))

    def do_pick(self) -> None:
        row = self._row
        rivals = [each for each in self._attempts if each.id != row.id]

        def pick() -> None:
            self.close()
            self._pick(row)

        stops = " and stops those that are running" if any(each.mid_run for each in rivals) else ""
        names = ", ".join(map(model_label, rivals)) or "its rivals"
        text = f"This archives {names}{stops}. Their work stays until a purge, and nothing is merged yet."
        confirm(self.navigator, f"Keep {model_label(row)}", text, "Pick it", pick)
