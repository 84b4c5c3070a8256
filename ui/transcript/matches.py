"""A search's current match in a conversation, and where it is among the lines that are laid out."""

from collections.abc import Sequence
from typing import NamedTuple

from ...pi.transcript import Item
from ..widgets.lines import Line
from .item_layout import ItemLayout
from .text_search import Needle, Place


class RecordedMatch(NamedTuple):
    """A match in an item of the session's file."""

    needle: Needle
    item: Item
    # This many matches follow it in the same item.
    later: int

    def place(self, layout: ItemLayout, _lines: Sequence[Line]) -> Place | None:
        """Returns where it starts, or None if its item is not laid out."""
        if self.item not in layout:
            return None
        places = self.needle.places(layout.lines_of(self.item))
        line, column = places[max(len(places) - 1 - self.later, 0)][0] if places else (0, 0)
        return layout.start_of(self.item) + line, column


class StreamedMatch(NamedTuple):
    """A match in the response that was under way when the search began."""

    needle: Needle
    # The response follows this item, both while it is streamed and once the file has it.
    after: Item
    # More may have been streamed since, so the match is known by how many others come before it.
    earlier: int

    def place(self, layout: ItemLayout, lines: Sequence[Line]) -> Place | None:
        """Returns where among `lines` it starts, or None if the item that it follows is not laid out."""
        if self.after not in layout:
            return None
        start = layout.end_of(self.after)
        places = self.needle.places(list(lines[start:]))
        line, column = places[min(self.earlier, len(places) - 1)][0] if places else (0, 0)
        return start + line, column
