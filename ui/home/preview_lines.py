"""What the preview says about a session: how it stands, what it has changed, and then its last answer.

It is laid out at each move of the selection, so only as much of the answer is formatted as is in view.
"""

from collections.abc import Callable
from itertools import chain

from ...domain.rows.badges import is_merged, is_queued
from ...domain.rows.remote_facts import words_for_absence
from ...domain.rows.row import Row
from ...domain.text import dollars, one_line, plural
from ..kit.lines import Line, Span, clipped, joined, paragraph, program_output, wrap
from ..rows import details, landing_lines

# This lays out a text for a width.
Layout = Callable[[str, int], list[Line]]

_WIDEST_PROSE = 110
_LEAST_AIRY_HEIGHT = 22
# A link that is cut short would be shown as it was written, so the cut comes this far past the view.
_LONGEST_MARKUP = 500
_FEWEST_LIVE_LINES = 3
_CHECK_WORDS = {"passed": ("good", "✓ The check passed"), "pending": ("dim", "The check has yet to run")}
_ACCEPT_WORDS = {"passed": ("good", "✓ Accepted"), "pending": ("dim", "To pass once all have landed")}


def plain(text: str, width: int) -> list[Line]:
    return wrap([("", text)], width)


def about(row: Row, cost: float, width: int, height: int, merge_key: str) -> list[Line]:
    """Returns all that comes before the answer. In a low preview, that is packed to leave the answer room."""
    is_low = height < _LEAST_AIRY_HEIGHT
    facts, files = _facts(row, cost), _files(row, height // 5)
    if is_low:
        facts, files = [joined(facts)], _files_in_one_line(row)
    sections = [
        facts,
        paragraph("warn", away, width) if (away := words_for_absence(row)) else [],
        details.standing(row, "", width),
        details.graph(row, width),
        files,
        _check(row) + landing_lines.details(row, width, merge_key),
        details.notes(row, width) + details.unsent(row),
    ]
    if is_low:
        sections = [list(chain.from_iterable(sections))]
    return [line for section in sections if section for line in (*section, [])]


def _facts(row: Row, cost: float) -> list[Line]:
    """Returns a line on what the session uses, and one on where it works."""
    uses: list[Span | None]
    if row.command:
        uses = [("code", f"$ {one_line(row.command)}")]
    elif row.plan and row.is_started_plan:
        budget = f" of ${row.launch.budget:g}" if row.launch and row.launch.budget else ""
        uses = [
            ("", dollars(row.plan.cost) + budget),
            ("dim", f"a plan of {plural(len(row.plan.tasks), 'task')}"),
        ]
    else:
        uses = [
            ("", dollars(cost)),
            ("dim", row.model) if row.model else None,
            ("dim", details.tokens(row)),
        ]
    place = [
        ("dim", machine) if (machine := details.machine(row)) else None,
        ("dim", protection) if (protection := details.protection(row)) else None,
        ("dim", row.worktree.branch if row.worktree else details.directory(row)),
        *(("dim", f"#{tag}") for tag in row.tags),
    ]
    return [joined(uses), joined(place)]


def _files(row: Row, most: int) -> list[Line]:
    changes = row.changes
    if not changes or not changes.files:
        return []
    counts = [
        ("bold", plural(changes.files, "file")),
        ("good", f" +{changes.added}"),
        ("bad", f" -{changes.removed}"),
    ]
    return [counts, *details.changed_files(row, most)]


def _files_in_one_line(row: Row) -> list[Line]:
    paths = ", ".join(file.path for file in row.changes.paths) if row.changes else ""
    return [[*counts, ("", f"  {paths}")] for counts in _files(row, 0)[:1]]


def _check(row: Row) -> list[Line]:
    """Returns a line for a check that has nothing to show. `landing_lines.details` has the others."""
    if row.check is None or row.check.status not in _CHECK_WORDS or is_queued(row) or is_merged(row):
        return []
    command = row.launch and row.launch.check
    words = (_ACCEPT_WORDS if row.plan else _CHECK_WORDS)[row.check.status]
    return [joined([words, ("dim", one_line(command)) if command else None])]


def answer(row: Row, layout: Layout, width: int, wanted: int, room: int) -> list[Line]:
    """Returns the first `wanted` lines of the answer or more, if it has so many, under a heading.

    Of a text that is still growing, it returns the last lines instead, which fit in `room`.
    """
    text = (row.last_text or "").rstrip()
    if not text or text == row.question or row.is_started_plan:
        return []
    if row.command:
        layout = program_output
    else:
        width = min(width, _WIDEST_PROSE)
    if row.command or not row.state.settled:
        count = max(room - 1, _FEWEST_LIVE_LINES)
        lines, is_whole = _end(text, layout, width, count)
        heading: Line = [("bold", "Output" if row.command else "Latest")]
        return [heading if is_whole else [*heading, ("faint", "  … the transcript has the rest")], *lines]
    return [[("bold", "Last answer")], *_start(clipped(text), layout, width, wanted)]


def _start(text: str, layout: Layout, width: int, wanted: int) -> list[Line]:
    """Lays out more and more of the start of a text, until that makes enough lines."""
    guess = max(wanted, 1) + 2
    while True:
        # Fences and blank lines make nothing on the screen, so the text has more lines than are shown.
        part = "\n".join(text[: guess * width + _LONGEST_MARKUP].split("\n")[: guess + guess // 3])
        lines = layout(part, width)
        # The last line may have been cut short, so it does not count.
        if len(part) == len(text) or len(lines) > wanted + 1:
            return lines
        guess *= 2


def _end(text: str, layout: Layout, width: int, count: int) -> tuple[list[Line], bool]:
    """Returns the last `count` lines of a text, and whether those are all of it."""
    part = "\n".join(text[-(count + 1) * width :].split("\n")[-count - 1 :])
    begins_in_code = layout is not program_output and text.count("```", 0, len(text) - len(part)) % 2
    lines = layout(f"```\n{part}" if begins_in_code else part, width)
    return lines[-count:], len(part) == len(text) and len(lines) <= count
