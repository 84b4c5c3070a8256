"""Draws a session's runs as a table, a line each."""

import time
from collections.abc import Sequence
from datetime import datetime

from ...domain.session.state import State
from ...domain.text import age, dollars, duration, plural
from ...protocol.sessions import RunJson
from ..widgets.lines import Line, Span, fit, line_width
from ..widgets.theme import ICONS, STATE_STYLE, as_selected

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
