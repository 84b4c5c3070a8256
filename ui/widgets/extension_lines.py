"""What peek and the transcript say of a session's extensions: their notices, and what they have running."""

from ...domain.rows.row import Row
from .lines import Line, indented, left_out, paragraph


def notices(row: Row, width: int, most: int | None = None) -> list[Line]:
    """Returns the row's notices, or only the `most` latest."""
    with_levels = list(zip(row.notices, row.extensions.levels if row.extensions else (), strict=True))
    shown = with_levels[-most:] if most else with_levels
    earlier = len(row.notices) - len(shown)
    lines = [left_out(earlier, "earlier notice")] if earlier else []
    for notice, level in shown:
        style = {"error": "bad", "info": "dim"}.get(level, "warn")
        lines += indented(paragraph(style, notice, width - 2), (style, "! "), ("", "  "))
    return lines


def background(row: Row, width: int) -> list[Line]:
    return [line for entry in row.background for line in paragraph("dim", f"Background {entry}", width)]
