"""Shows more of a file around its hunks."""

from collections.abc import Iterable

from .cursor import Cursor, Position
from .pane import DiffPane
from .rows import Gap
from .work import ReviewedWork

# Each request shows this many more lines on either side.
_STEP = 10


async def show_more_context(work: ReviewedWork, cursor: Cursor, pane: DiffPane) -> None:
    """Opens the gap that the cursor is on from its ends, or the gaps above and below the cursor."""
    file, index, row = cursor.file, cursor.at.row, cursor.row
    line = file.line_near(index)
    above = _first_gap(map(file.row, range(index, 0, -1)))
    below = _first_gap(each for _, each in file.rows_from(index))
    if not (above or below):
        return
    length = len(await work.read_content(file))
    if above and (above is not row or above.last not in (None, length)):
        last = above.last or length
        file.revealed.update(range(max(last - _STEP + 1, above.first), last + 1))
    if below and (below is not row or below.first > 1):
        file.revealed.update(range(below.first, below.first + _STEP))
    file.rebuild()
    if cursor.files and cursor.file is file:
        # On a gap, the cursor stays on what is left of it, so that the key can be pressed again.
        if isinstance(row, Gap) and row.first > 1:
            line = min(line + _STEP, row.last or length)
        pane.stay_at(Position(cursor.at.file, file.index_of_line(line)))


def _first_gap(rows: Iterable[object]) -> Gap | None:
    return next((row for row in rows if isinstance(row, Gap)), None)
