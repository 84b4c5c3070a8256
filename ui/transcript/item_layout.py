"""Lays out a stretch of a conversation's items as lines, each item as the reader has asked to see it."""

import time
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...domain.rows.row import Row
from ...domain.rows.stream import LiveOutput
from ...pi.transcript import Item, Said, ToolCall
from ..kit.lines import Line, wrap
from . import blocks, unrecorded
from .text_search import Needle, Place


class _Drawn(NamedTuple):
    # The lines are good for as long as this stays the same.
    appearance: object
    lines: list[Line]


class ItemLayout:
    """Draws items, and knows where each is among the lines that `lay_out` last returned."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.thoughts_folded = False
        self.expanded: set[Item] = set()
        self.picked: Item | None = None
        # This item has a search's current match. As much of it is shown as it takes to see its matches.
        self.revealed: tuple[Item, Needle] | None = None
        # These are the items that were last laid out, and the index of the first line of each.
        self.items: list[Item] = []
        self.first_lines: list[int] = []
        self._drawn: dict[Item, _Drawn] = {}
        self._live = LiveOutput()
        # This maps a thought's text to how long it took. The file does not say, so it has only those
        # that were seen live.
        self._thought_seconds: dict[str, float] = {}

    def set_stream(self, live: LiveOutput) -> None:
        self._live = live
        thought = live.thought
        if thought and thought.ended:
            self._thought_seconds[thought.text.strip()] = thought.ended - thought.started

    def lay_out(self, items: Iterable[Item], width: int) -> list[Line]:
        """Returns the lines of the items, drawing afresh only those whose appearance has changed."""
        lines: list[Line] = []
        earlier, self._drawn = self._drawn, {}
        self.items, self.first_lines = list(items), []
        for item in self.items:
            appearance = self._appearance(item, width)
            drawn = earlier.get(item)
            if drawn is None or drawn.appearance != appearance:
                drawn = _Drawn(appearance, _set_apart(self._draw_item(item, width)))
            self._drawn[item] = drawn
            self.first_lines.append(len(lines))
            lines += drawn.lines
        return lines

    def closing_lines(self, last: Item | None, width: int) -> list[Line]:
        """Returns the lines of what follows the file's last item, and is not recorded in the file."""
        folded = self.thoughts_folded
        closing = unrecorded.closing_blocks(self.row, self._live, last, width, thoughts_folded=folded)
        return [line for block in closing for line in _set_apart(block)]

    def response_after(self, last: Item | None) -> Said:
        """Returns the text that is shown as being streamed after the file's last item, which may be none."""
        return Said(
            "assistant", unrecorded.shown_text(self._live, last, thoughts_folded=self.thoughts_folded)
        )

    def keep_revealed_open(self, width: int) -> None:
        """Expands the revealed item if it had to be opened to show a match, so that it stays open."""
        if self.revealed is None:
            return
        item, _ = self.revealed
        if item in self and self.lines_of(item) != _set_apart(self._draw_block(item, width, whole=False)):
            self.expanded.add(item)

    # Where the items are

    def __contains__(self, item: Item) -> bool:
        return item in self._drawn

    def index_at(self, line_index: int) -> int:
        """Returns the index of the last item that starts at or above a line, or -1 if none does."""
        return bisect_right(self.first_lines, line_index) - 1

    def lines_of(self, item: Item) -> list[Line]:
        return self._drawn[item].lines

    def start_of(self, item: Item) -> int:
        """Returns the index of an item's first line, or 0 if the conversation has left it behind."""
        return self.first_lines[self.items.index(item)] if item in self else 0

    def end_of(self, item: Item) -> int:
        """Returns the index of the line after an item's last."""
        return self.start_of(item) + len(self.lines_of(item))

    @property
    def boxes(self) -> list[Item]:
        """The items that can be picked and expanded."""
        return [item for item in self.items if blocks.is_box(item)]

    # Drawing one item

    def _appearance(self, item: Item, width: int) -> object:
        common = (width, item in self.expanded, item is self.picked, self._needle_shown_in(item))
        if isinstance(item, ToolCall):
            # A pending call has a running timer, so it never looks the same twice.
            timer = time.time() if item.status == "pending" else None
            return common, item.status, timer
        if item.who == "thinking":
            return common, self.thoughts_folded, self._thought_seconds.get(item.text)
        return common

    def _needle_shown_in(self, item: Item) -> Needle | None:
        revealed_item, needle = self.revealed or (None, None)
        return needle if item is revealed_item else None

    def _draw_item(self, item: Item, width: int) -> list[Line]:
        lines = self._draw_block(item, width, whole=False)
        needle = self._needle_shown_in(item)
        if needle and len(needle.places(lines)) < needle.count_in(item):
            lines = self._draw_block(item, width, whole=True)
        if needle and not needle.places(lines):
            # The match is in a link's syntax, say, or in the middle of a text that is too long to draw.
            excerpt = wrap([("dim", f"… {needle.excerpt(item)} …")], blocks.prose_width(width))
            lines = [*lines, *blocks.unboxed(excerpt)]
        return lines

    def _draw_block(self, item: Item, width: int, *, whole: bool) -> list[Line]:
        expanded, picked = whole or item in self.expanded, item is self.picked
        if isinstance(item, ToolCall):
            call = unrecorded.up_to_date(item, self._live, self.row)
            return blocks.tool_call(call, width, expanded=expanded, picked=picked)
        if item.who == "thinking":
            seconds, folded = self._thought_seconds.get(item.text), self.thoughts_folded and not whole
            return blocks.thought(item.text, seconds, width, ongoing=False, folded=folded)
        return blocks.message(item, width, expanded=expanded, picked=picked)


def _set_apart(block: list[Line]) -> list[Line]:
    return [[], *block]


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
