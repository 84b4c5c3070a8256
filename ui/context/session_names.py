"""Puts sessions' names in the place of their ids.

The supervisor words its messages for the verbs, where an id is what one types next. The list shows names.
"""

import re
from collections.abc import Mapping

from attrs import evolve

from ...domain.rows.row import Row
from ...domain.session.state import State
from ...domain.text import one_line

# A command in backticks or a name in quotes is matched only to be passed over. So is an id that is part
# of a branch, a path or a longer word.
_ID_OR_QUOTATION = re.compile(r"`[^`\n]*`|“[^”\n]{0,200}”|(?<![\w/@-])([0-9a-f]{8})(?![\w/@-]|\.\w)")
# The supervisor's own sentences come first. Past this much, a text is some program's output.
_LONGEST_MESSAGE = 4000


def quoted(name: str) -> str:
    return f"“{one_line(name, 40)}”"


def by_name(text: str, names: Mapping[str, str]) -> str:
    """Returns a message with each id in `names` replaced. A name in brackets after the id goes too."""
    parts, position = [], 0
    for found in _ID_OR_QUOTATION.finditer(text, 0, _LONGEST_MESSAGE):
        name = names.get(found[1] or "")
        if name is not None and found.start() >= position:
            parts += [text[position : found.start()], quoted(name)]
            aside = f" ({name})"
            position = found.end() + (len(aside) if text.startswith(aside, found.end()) else 0)
    return "".join([*parts, text[position:]]) if parts else text


def with_names(row: Row, names: Mapping[str, str]) -> Row:
    """Returns a row for showing, with names in what the supervisor wrote. The model's words are kept."""
    landing = row.landing
    if not (landing or row.notes or row.error or row.state is State.QUEUED):
        return row
    is_summary_ours = row.state in (State.QUEUED, State.FAILED) or (landing and landing.position)
    summary = by_name(row.summary, names) if is_summary_ours else row.summary
    error = row.error and by_name(row.error, names)
    notes = tuple(by_name(note, names) for note in row.notes)
    if landing:
        reason, cause = (text and by_name(text, names) for text in (landing.reason, landing.cause))
        landing = evolve(landing, reason=reason, cause=cause)
    # Copying a row is slow, and this is asked of every row in view at every paint.
    if (summary, error, notes, landing) == (row.summary, row.error, row.notes, row.landing):
        return row
    return evolve(row, summary=summary, error=error, notes=notes, landing=landing)
