"""The top of the main screen: counts, cost, what a new task starts with, and anything that is wrong."""

import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from ...domain.rows.groups import GROUP_OF
from ...domain.rows.row import Row
from ...domain.session.state import State
from ...domain.text import clock_time, dollars, plural
from ..context.board import Board
from ..kit.lines import (
    Line,
    LinesWidget,
    first_lines,
    indented,
    joined,
    line_width,
    paragraph,
    short_path,
    spread,
)
from ..kit.theme import ICONS, READY_ICON, READY_STYLE, STATE_STYLE
from ..start.defaults import DEFAULT_ISOLATION, TaskDefaults
from .absence import Absence, recap_lines

# The counts shrink to icons where words would leave the defaults fewer columns than this.
_ROOM_FOR_DEFAULTS = 30
_TALLEST_TROUBLE = 6


class Header(LinesWidget):
    def __init__(self, board: Board, badge: str | None) -> None:
        self._board = board
        super().__init__(self._lines)
        self._badge = badge

    def _lines(self, width: int) -> list[Line]:
        counts = self._counts(width)
        defaults = self._task_defaults(width - line_width(counts) - 4)
        lines = [spread(self._title(), self._totals(), width), spread(counts, [*defaults, ("", " ")], width)]
        lines += limit_lines(self._board.sessions.limited.values())
        for trouble in filter(
            None, (self._board.requests.offline_reason, self._board.part(TaskDefaults).problem)
        ):
            lines += indented(first_lines(paragraph("ask", trouble, width - 2), _TALLEST_TROUBLE), ("", " "))
        if missed := self._board.part(Absence).missed:
            lines += recap_lines(*missed, width)
        return [*lines, []]

    def _title(self) -> Line:
        sessions = self._board.sessions
        title: Line = [("title", " Agent Board")]
        if self._badge:
            title += [("", "  "), ("badge", f" {self._badge} ")]
        if sessions.marked is not None:
            title += [("", "  "), ("badge", f" {len(sessions.targets_in_any_order())} selected ")]
        if sessions.filter_text:
            kind = "filter" if sessions.search_hits is None else "transcripts with"
            share = f"{len(sessions.visible())} of {len(sessions.rows)}"
            return [*title, ("warn", f"  {kind} “{sessions.filter_text}”: {share}")]
        if sessions.marked is not None:
            return title
        grouping = "" if sessions.grouping == "state" else f" by {sessions.grouping}"
        return [*title, ("dim", f"  all projects{grouping}")]

    def _totals(self) -> Line:
        unread = ("bold", f"{self._board.sessions.unread} unread") if self._board.sessions.unread else None
        today = self._board.sessions.spent_today
        cost = ("dim", f"{dollars(today.cost if time.time() < today.until else 0)} today")
        return [("", " "), *joined([unread, cost]), ("", " ")]

    def _counts(self, width: int) -> Line:
        ready = self._board.sessions.ready
        by_state = self._board.sessions.counts
        groups = [(STATE_STYLE[each], ICONS[each][0], by_state[each], GROUP_OF[each]) for each in GROUP_OF]
        groups[2:2] = [
            (READY_STYLE, READY_ICON, ready, "to review"),
            ("accent", "↑", self._board.sessions.proposed, "pushed"),
        ]
        line = joined((style, _counted(count, words)) for style, _, count, words in groups if count)
        if line_width(line) > width - _ROOM_FOR_DEFAULTS:
            line = joined((style, f"{icon} {count}") for style, icon, count, _ in groups if count)
        line = [("", " "), *(line or [("dim", "no sessions")])]
        if to_sign := len(self._board.cards.to_sign):
            line += [("faint", " · "), ("ask", f"{plural(to_sign, 'card')} to sign")]
        return line

    def _task_defaults(self, room: int) -> Line:
        """Returns the longest form of the defaults that fits: in full, without folders, or nothing."""
        choices = self._board.part(TaskDefaults).choices
        settings = [
            choices.machine and f"on {choices.machine}",
            self._board.part(TaskDefaults).model_name,
            choices.thinking,
            choices.agent and f"@{choices.agent}",
            choices.isolation if choices.isolation != DEFAULT_ISOLATION else "",
        ]
        full = joined(("dim", part) for part in (short_path(choices.directory), *settings) if part)
        short = joined(("dim", part.rsplit("/", 1)[-1]) for part in (choices.directory, *settings) if part)
        return next((line for line in (full, short) if line_width(line) <= room), [])


def _counted(count: int, group: str) -> str:
    is_plural_verb = count > 1 and group == GROUP_OF[State.NEEDS_INPUT]
    return f"{count} {'need input' if is_plural_verb else group.lower()}"


_MODELS_SHOWN = 3


def limit_lines(limited: Iterable[Row]) -> list[Line]:
    by_model: dict[str, list[Row]] = defaultdict(list)
    for row in limited:
        if row.limit:
            by_model[row.limit.model].append(row)
    lines = (_line(model, rows, time.time()) for model, rows in sorted(by_model.items()))
    return [[("", " "), *line] for line in lines if line][:_MODELS_SHOWN]


def _line(model: str, rows: list[Row], now: float) -> Line:
    until = max(datetime.fromisoformat(row.limit.until).timestamp() for row in rows if row.limit)
    waiting = sum(row.retry_at is not None for row in rows)
    on_fallback = sum(bool(row.limit and row.limit.fallback) for row in rows if row.retry_at is None)
    if until <= now and not waiting:
        return []
    state = f"is limited until {clock_time(until, now)}" if until > now else "is being tried again"
    return joined(
        [
            ("warn", f"{model} {state}"),
            ("dim", f"{waiting} waiting") if waiting else None,
            ("dim", f"{on_fallback} on a fallback") if on_fallback else None,
        ]
    )
