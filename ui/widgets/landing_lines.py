"""How a session's merge stands, in a word or two for its row and in full for peek."""

from ...domain.rows.row import Row
from ...domain.text import one_line
from ..queue_tally import is_queued, is_turned_back
from .lines import Line, Span, as_last_drawn, last_lines, paragraph

_OUTPUT_LINES_SHOWN = 8
# Only this many characters at the end of a check's output are looked at.
_OUTPUT_TAIL = 8000
_CHECK_HEADINGS = {"running": ("accent", "The check is running:"), "failed": ("bad", "The check failed:")}


def badge(row: Row) -> Span | None:
    """Returns the row's place in the queue, or else what keeps its work from landing."""
    landing = row.landing
    if landing and is_queued(row):
        place = f" #{landing.position}" if landing.position else ""
        return "accent", ("checking" if landing.status == "checking" else "to land") + place
    if is_turned_back(row) and not row.mid_run:
        return "bad", "turned back"
    if row.conflicts:
        return "warn", "conflicts"
    return ("warn", "reverted") if landing and landing.status == "reverted" else None


def latest_news(row: Row) -> str | None:
    """Returns what the row's line says in place of its summary, while a check or a merge matters more."""
    if row.question or row.error:
        return None
    if row.check and row.check.status == "running":
        printed = map(as_last_drawn, reversed(row.check.output[-_OUTPUT_TAIL:].split("\n")))
        if latest := next(filter(None, map(one_line, printed)), None):
            return latest
    if row.mid_run or not (is_queued(row) or is_turned_back(row)):
        return None
    return one_line(reason_and_output(row)[0]) or None


def reason_and_output(row: Row) -> tuple[str, str]:
    """Splits a landing's reason into its sentences and the end of a failed check's output."""
    reason, _, output = ((row.landing and row.landing.reason) or "").partition("\n")
    return reason, output


def details(row: Row, width: int, merge_key: str) -> list[Line]:
    """Returns all that there is to say about a row's conflicts, its merge and its check."""
    lines: list[Line] = []
    reason, output = reason_and_output(row)
    if row.conflicts and row.worktree:
        text = f"It conflicts with {row.worktree.target} in {one_line(', '.join(row.conflicts), 500)}."
        # The reason for a merge that was turned back by them names them too.
        if not (row.landing and row.landing.status == "conflict" and not row.mid_run):
            lines += paragraph("warn", text, width)
    if row.landing and is_queued(row):
        place = f"Number {row.landing.position} in" if row.landing.position else "In"
        lines += paragraph("accent", f"{place} the landing queue. {reason}", width)
    elif is_turned_back(row):
        lines += paragraph("bad", f"Turned back. {reason}", width) + _end_of(output, width)
        if can_be_resolved(row):
            lines += paragraph(
                "dim", f"{merge_key} in the list offers to have the session resolve it.", width
            )
    if row.check and row.check.status in _CHECK_HEADINGS and (row.check.output or not row.mid_run):
        lines += [[_CHECK_HEADINGS[row.check.status]], *_end_of(row.check.output, width)]
    return lines


def can_be_resolved(row: Row) -> bool:
    """True if there is a conflict or a failed check that the session's model could be asked to put right."""
    has_failed_check = row.check is not None and row.check.status == "failed"
    is_unmerged = row.worktree is not None and row.worktree.status == "ready"
    has_trouble = bool(row.conflicts) or is_turned_back(row) or has_failed_check
    return has_trouble and is_unmerged and not row.command and not row.mid_run


def _end_of(output: str, width: int) -> list[Line]:
    printed = "\n".join(map(as_last_drawn, output[-_OUTPUT_TAIL:].rstrip().split("\n")))
    return last_lines(paragraph("dim", printed, width), _OUTPUT_LINES_SHOWN) if printed else []
