"""How a session's merge stands: in a line for its row, and in full for peek."""

from ...domain.rows.badges import awaits_remedy, cause_of, is_queued, is_turned_back, was_sent_back
from ...domain.rows.row import Row
from ...domain.text import one_line
from ..kit.lines import Line, as_last_drawn, indented, last_lines, paragraph

_OUTPUT_LINES_SHOWN = 8
# Only this many characters at the end of a check's output are looked at.
_OUTPUT_TAIL = 8000
_CHECK_HEADINGS = {"running": ("accent", "The check is running:"), "failed": ("bad", "The check failed:")}


def latest_news(row: Row) -> str | None:
    """Returns what the row's line says in place of its summary, while a check or a merge matters more."""
    if row.question or row.error:
        return None
    if row.check and row.check.status == "running":
        printed = map(as_last_drawn, reversed(row.check.output[-_OUTPUT_TAIL:].split("\n")))
        if latest := next(filter(None, map(one_line, printed)), None):
            return latest
    if awaits_remedy(row) or (is_queued(row) and not row.mid_run):
        return one_line(cause_of(row)) or None
    if row.forecast and row.forecast.status != "passes":
        return row.forecast.reason.partition("\n")[0]
    return None


def details(row: Row, width: int, merge_key: str) -> list[Line]:
    """Returns all that there is to say about a row's conflicts, its merge and its check."""
    lines: list[Line] = []
    cause, output = cause_of(row), (row.landing and row.landing.output) or ""
    # The reason for a merge that conflicts turned back names them too.
    are_conflicts_named = row.landing and row.landing.status == "conflict" and awaits_remedy(row)
    if row.conflicts and row.worktree and not are_conflicts_named:
        text = f"It conflicts with {row.worktree.target} in {one_line(', '.join(row.conflicts), 500)}."
        lines += paragraph("warn", text, width)
    if row.landing and is_queued(row):
        place = f"Number {row.landing.position} in" if row.landing.position else "In"
        lines += paragraph("accent", f"{place} the landing queue. {cause}", width)
    elif was_sent_back(row):
        lines += paragraph("warn", cause, width)
    elif is_turned_back(row):
        lines += paragraph("bad", f"Turned back. {cause}", width) + _end_of(output, width)
    elif row.forecast and not row.conflicts:
        verdict, _, output = row.forecast.reason.partition("\n")
        style, opening = (
            ("good", "It would land with")
            if row.forecast.status == "passes"
            else ("bad", "It would not land with")
        )
        lines += paragraph(style, f"{opening} all that is ready. {verdict}", width) + _end_of(output, width)
    if row.check and row.check.status in _CHECK_HEADINGS and (row.check.output or not row.mid_run):
        lines += [[_CHECK_HEADINGS[row.check.status]], *_end_of(row.check.output, width)]
    if can_be_resolved(row):
        lines += paragraph("dim", f"{merge_key} in the list offers to have the session resolve it.", width)
    return lines


def can_be_resolved(row: Row) -> bool:
    """True if there is a conflict or a failed check that the session's model could be asked to put right."""
    has_failed_check = row.check is not None and row.check.status == "failed"
    is_unmerged = row.worktree is not None and row.worktree.status == "ready"
    is_at_fault = row.landing is not None and row.landing.resolution == "possible"
    has_trouble = bool(row.conflicts) or is_at_fault or has_failed_check
    return has_trouble and is_unmerged and not (row.command or row.mid_run or is_queued(row))


def _end_of(output: str, width: int) -> list[Line]:
    printed = "\n".join(map(as_last_drawn, output[-_OUTPUT_TAIL:].rstrip().split("\n")))
    lines = last_lines(paragraph("dim", printed, width - 2), _OUTPUT_LINES_SHOWN) if printed else []
    return indented(lines, ("faint", "│ "))
